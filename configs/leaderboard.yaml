name: leaderboard
description: >-
  An LLM labels every text and experts label a few. Each method combines the two into one regression, on 22 real data
  sets whose right answer is known. PPI subtracts the LLM's bias as measured on the expert rows, and PPI++ first weights
  the LLM by how much it helps. DSL predicts the experts' label from the LLM's, and corrects that prediction. stacked,
  our own, is DSL with a richer prediction.
repetitions: 100
intervals: [guarded, published]
like_for_like: true
methods:
  - llm-only
  - ppi
  - ppi++
  - dsl
  - ptd
  - ptd-boot
  - pspa
  - pspa:weights=influences
  - reppi
  - sada
  - stacked
  - stacked-shrink
  - bals
  - loop-baseline
  - loop
# The bootstrap is ten times slower than the rest, so outside the main grid ptd stands for it.
experiments:
  - &sizes {expert-share: {experts: [300, 100, 200, 500, 1000]}}
  - &llm-sizes
    llm-size: {experts: [200], points: 6, max_total: 1000000, ranked: false, without: [ptd-boot, stacked-shrink]}
  - &samplers
    expert-share:
      experts: [300]
      designs: [stratified, optimal, targeted, active]
      without: [ptd-boot, stacked-shrink, llm-only]
datasets:
  - offensiveness: &small
      experiments: [&small-sizes {expert-share: {experts: [300, 100, 150, 200, 500]}}, *llm-sizes, *samplers]
  - implicit-offensiveness
  - partisanship
  - misinfo
  - amazon
  - politeness
  - sentiment
  - arena
  - qa-correctness: *small
  - moral-foundations
  - uk-environment: *small
  - screening: *small
  - danish-bills
  - qa-correctness: {question: share, <<: *small}
  - screening: {question: share, <<: *small}
  - trec-relevance
  - mqm-zh-en
  - hanna: *small
  - iconicity
  - verbal-autopsy
  - verbal-autopsy:
      sweep: {site: [ap, bohol, dar, mexico, pemba, up]}
      experiments: [{expert-share: {shares: [0.2], ranked: false}}]
  - pandalm: *small
  - fomc: *small
  - partisanship: {question: length}
  - partisanship: {question: covid, country: US, experiments: [{expert-share: {experts: [200, 100, 125, 150, 250]}}]}
  - survey-experiment: &trial {experiments: [*small-sizes, *llm-sizes]}
  - recidivism: *trial
