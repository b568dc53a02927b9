name: hard-cases
description: Simulated studies in which published intervals fail, from rare errors to few clusters.
repetitions: 2000
methods: [stacked, dsl, ppi++]
questions: []
experiments:
  - expert-share: {experts: [100, 300]}
datasets:
  # From 0.5 to 10 errors are expected in the expert rows.
  - hard-case:
      sweep: {accuracy: [0.95, 0.97, 0.98, 0.99, 0.995], errors: [both, up]}
      experiments: [{expert-share: {experts: [100, 200]}}]
  # Rare classes.
  - hard-case: {accuracy: 0.99, sweep: {share: [0.01, 0.05], errors: [up, down]}}
  - hard-case: {case: log-odds, accuracy: 0.98, sweep: {share: [0.02, 0.05], errors: [both, up]}}
  - hard-case: {case: regressor, accuracy: 0.98, sweep: {share: [0.02, 0.05], errors: [both, up]}}
  # The annotator's positives are a 21st of the rows, and half of the expert rows.
  - hard-case:
      share: 0.048
      errors: both
      sweep: {case: [share, log-odds], accuracy: [0.97, 0.99]}
      designs: [{stratified: {allocation: equal}}]
  - hard-case:
      case: logit
      sweep: {accuracy: [0.95, 0.99], errors: [both, down]}
      experiments: [{expert-share: {experts: [100, 50, 300]}}]
  # Groups with 3 to 10 labels on average.
  - hard-case:
      accuracy: 0.95
      errors: up
      sweep: {case: [groups, group-means, counts]}
      experiments: [{expert-share: {experts: [100, 50]}}]
  - hard-case: {case: groups, groups: 16, experiments: [{expert-share: {experts: [50]}}]}
  - hard-case: {case: clusters, sweep: {groups: [8, 15, 30]}}
  - hard-case:
      case: skewed
      sweep: {accuracy: [0.95, 0.99]}
      experiments: [{expert-share: {experts: [100, 50, 300]}}]
