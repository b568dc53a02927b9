name: trials
description: LLM predictions as covariates in randomised trials; two real ones and two simulated stand-ins.
repetitions: 250
intervals: published  # as in the papers whose claims this tests
methods: [loop-baseline, loop, llm-only, ppi++, dsl]
experiments:
  - expert-share: {shares: [0.2, 0.35, 0.6, 1]}
  - llm-size: {experts: [200], points: 4}
datasets:
  - survey-experiment
  - recidivism
  - cognitive-tutor:
      experiments: [{expert-share: {shares: [1, 0.8]}}]
  - open-access:
      sweep: {journal: [Science, Neurophysiology, Genetics, Applied Physiology, FASEB]}
      experiments: [{expert-share: {shares: [1, 0.8]}}]
