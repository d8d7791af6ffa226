# SDV's models, each retrained per seed in an environment of its own. See docs/generators.md.
# Put your table beside this file. With other column names, also pass --entity and --time to generate.py.
real: orders.csv
columns: {entity: customer, time: time, label: cancelled, amount: amount, merchant: product, country: country}
rules: [standard, patterns]
generators:
  gaussian_copula:
    command: [.venv/bin/python, generate.py, gaussian_copula, "{real_parquet}", "{output}", "{seed}"]
    inputs: [generate.py]
  ctgan:
    command: [.venv/bin/python, generate.py, ctgan, "{real_parquet}", "{output}", "{seed}", --epochs, "5"]
    inputs: [generate.py]
  tvae:
    command: [.venv/bin/python, generate.py, tvae, "{real_parquet}", "{output}", "{seed}", --epochs, "5"]
    inputs: [generate.py]
  par:  # Emits customer ids, so its entities are native.
    command: [.venv/bin/python, generate.py, par, "{real_parquet}", "{output}", "{seed}", --epochs, "2"]
    inputs: [generate.py]
  real_rows: {reference: real_rows}
seeds: [0]
