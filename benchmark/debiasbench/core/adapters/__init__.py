"""The one interface of data sets, methods, models and samplers, and the registry that finds them."""
