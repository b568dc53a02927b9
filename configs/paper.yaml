name: paper
description: The two experiments of Audinet de Pieuchon et al. (2025), on six real data sets.
repetitions: 250
intervals: published  # as in the papers whose claims this tests
datasets: [offensiveness, implicit-offensiveness, partisanship, misinfo, amazon, politeness]
methods: [llm-only, ppi, ppi++, dsl]
experiments: [expert-share, llm-size]
