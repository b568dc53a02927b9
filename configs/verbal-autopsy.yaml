name: verbal-autopsy
description: Five causes of death predicted from narratives (Fan et al. 2024), pooled and at each site.
repetitions: 250
intervals: published  # as in the papers whose claims this tests
methods: [llm-only, ppi, ppi++, dsl]
datasets:
  - verbal-autopsy:
      experiments:
        - expert-share: {shares: [0.2, 0.03, 0.06, 0.1, 0.5]}
        - llm-size: {experts: [200], points: 6}
  - verbal-autopsy:
      sweep: {site: [ap, bohol, dar, mexico, pemba, up]}
      experiments: [{expert-share: {shares: [0.2]}}]
