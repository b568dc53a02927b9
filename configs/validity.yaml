name: validity
description: Whether the intervals of estimate and shares hold, on every pair of choices that they offer.
seed: 2 # The guard was developed on the setups and draws of seeds 0 and 1.
repetitions: 2000 # at most; a setup stops once its worst figure is clear of the target
methods: [stacked, dsl, ppi++]
validity:
  # Every model and sampler takes part at its defaults. These are further variants.
  models: ["quantile:q=0.1", "quantile:q=0.75"]
  samplers: ["stratified:by=stratum", "uniform:whole_clusters=true", "optimal:whole_clusters=true"]
  experts: [100, 300]
  # Combinations that are known to be hard. Further setups are added until every pair of choices has met.
  setups:
    - {shape: lognormal, model: quantile, terms: "1"}
    - {shape: lognormal, model: "quantile:q=0.1", terms: g, experts: 200}
    - {shape: skewed, model: quantile, terms: "1"}
    - {shape: skewed, model: "quantile:q=0.75", terms: g}
    - {shape: rating, model: quantile, terms: g, experts: 100}
    - {shape: predictable, sampler: "stratified:by=stratum", experts: 100}
    - {shape: predictable, quantity: predictions}
    - {shape: floor, terms: 0 + g, experts: 135}
    - {shape: floor, terms: 0 + g}
    - {shape: floor, design: few-clusters}
    - {shape: predictable, design: two-way}
    - {shape: rarest, model: logit, experts: 100}
    - {shape: rarest, quantity: shares}
