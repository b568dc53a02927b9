name: leaderboard
description: Every method on ten real data sets.
repetitions: 250
designs: [uniform, active]
methods: [llm-only, ppi, ppi++, dsl, ptd, ptd-boot, pspa, reppi, sada, stacked, stacked-shrink, bals, loop-baseline, loop]
experiments:
  - expert-share: {experts: [200, 500]}
  - llm-size: {experts: [200], points: 4, max_total: 1000000}
datasets:
  - offensiveness
  - implicit-offensiveness
  - partisanship
  - misinfo
  - amazon
  - politeness
  - sentiment
  - verbal-autopsy: {designs: [uniform]}
  - partisanship: {question: length, designs: [uniform]}
  - partisanship: {question: covid, country: US, designs: [uniform], experiments: [{expert-share: {experts: [200, 100]}}]}
  - survey-experiment: {designs: [uniform]}
  - recidivism: {designs: [uniform]}
