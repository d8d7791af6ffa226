# A rule here is skipped, and listed as skipped, when no column has a role that it reads.
rules:
  - name: same_merchant_1h
    description: More than 3 payments at one merchant within an hour
    by: [entity, merchant]
    window: 1h
    when: count() > 3
  - name: impossible_travel
    description: Over 100 km from the previous payment, faster than 900 km/h
    # Not a division: two places at one instant must trigger, and a division by zero is null.
    when: >
      km(previous(latitude), previous(longitude), latitude, longitude) > 100
      and km(previous(latitude), previous(longitude), latitude, longitude) > 900 * since_previous() / 3600
  - name: country_change_1h
    description: More than one country within an hour
    window: 1h
    when: distinct(country) > 1
  - name: amount_volatility_1h
    description: Amounts within an hour have a standard deviation over 200
    window: 1h
    when: std(amount) > 200
  - name: card_testing
    description: An amount over 300 after at least two under 5 within a day
    window: 24h
    when: amount > 300 and count(where=amount < 5, past=True) >= 2
  - name: shared_device
    description: More than 3 different entities on one device within a day
    by: [device]
    window: 24h
    when: distinct(entity) > 3
