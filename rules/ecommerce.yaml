# The entity is a card. The role `bin` is its issuer's number, or the whole card number.
# A rule here is skipped, and listed as skipped, when no column has a role that it reads.
rules:
  - name: cards_per_device
    description: More than 4 different cards on one device within a week
    by: [device]
    window: 7d
    when: distinct(entity) > 4
    examples:
      - rows:
          - {time: 2025-01-06, entity: a, device: phone}
          - {time: 2025-01-07, entity: b, device: phone}
          - {time: 2025-01-08, entity: c, device: phone}
          - {time: 2025-01-09, entity: d, device: phone}
          - {time: 2025-01-10, entity: e, device: laptop}
          - {time: 2025-01-11, entity: e, device: phone}
        alerts: [false, false, false, false, false, true]
  - name: bin_attack
    description: More than 3 cards with the same first six digits declined at one merchant within an hour
    by: [merchant, "left(bin, 6)"]
    window: 1h
    where: failed
    when: distinct(entity) > 3
    examples:
      - rows:
          - {time: 2025-01-06 09:00, entity: a, bin: 40000001, merchant: shop, failed: 1}
          - {time: 2025-01-06 09:01, entity: b, bin: 40000002, merchant: shop, failed: 1}
          - {time: 2025-01-06 09:02, entity: c, bin: 40000003, merchant: shop, failed: 1}
          - {time: 2025-01-06 09:03, entity: d, bin: 51000004, merchant: shop, failed: 1}
          - {time: 2025-01-06 09:04, entity: e, bin: 40000005, merchant: shop, failed: 1}
          - {time: 2025-01-06 09:05, entity: f, bin: 40000006, merchant: shop, failed: 0}
        alerts: [false, false, false, false, true, true]
  - name: declines_then_approval
    description: An approved payment after at least 3 declines within an hour
    window: 1h
    when: not failed and count(where=failed) >= 3
    examples:
      - rows:
          - {time: 2025-01-06 09:00, failed: 1}
          - {time: 2025-01-06 09:01, failed: 1}
          - {time: 2025-01-06 09:02, failed: 0}
          - {time: 2025-01-06 09:03, failed: 1}
          - {time: 2025-01-06 09:04, failed: 0}
        alerts: [false, false, false, false, true]
  - name: new_device_large_amount
    description: An amount over 500 from a device that is new to a card with earlier payments
    when: count(past=True) >= 1 and count(by=[entity, device], past=True) == 0 and amount > 500
    examples:
      - rows:
          - {time: 2025-01-06, device: phone, amount: 900}
          - {time: 2025-01-07, device: laptop, amount: 900}
          - {time: 2025-01-08, device: laptop, amount: 900}
          - {time: 2025-01-09, device: tablet, amount: 20}
        alerts: [false, true, false, false]
