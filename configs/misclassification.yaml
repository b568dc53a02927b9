name: misclassification
description: A misclassified regressor (Bisbee and Spirling 2025), simulated and in their two case studies.
repetitions: 250
intervals: published  # as in the papers whose claims this tests
methods: [llm-only, bals, ppi++, dsl]
experiments:
  - expert-share: {experts: [500]}
datasets:
  - simulated-regressor: {sweep: {error_rate: [0.05, 0.1, 0.2, 0.3, 0.4]}}
  - simulated-regressor: {sweep: {prevalence: [0.1, 0.3, 0.5]}}
  - simulated-regressor: {sweep: {control_correlation: [0, 0.2, 0.4, 0.6]}}
  - simulated-regressor: {sweep: {label_correlation: [-0.2, 0, 0.2, 0.4]}}
  - simulated-regressor: {sweep: {outcome_correlation: [0, 0.1, 0.2, 0.4]}}
  - offensiveness:
      question: simulated-outcome
      experiments: [{expert-share: {experts: [200, 100, 400]}}]
  - partisanship:
      question: covid
      country: US
      experiments: [{expert-share: {experts: [200, 100, 400]}}]
  - partisanship:
      question: length
      sweep: {country: [US, Australia, Canada, Denmark, Germany, NZ, Poland, Spain, Sweden, Turkey, UK]}
      experiments: [{expert-share: {shares: [0.4]}}]
