"""Status at a horizon, risk sets, the product-limit estimator and the Cox likelihood."""
