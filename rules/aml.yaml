# A row is money that the entity pays out. On a transfer, `counterparty` is the account that receives it.
# A rule here is skipped, and listed as skipped, when no column has a role that it reads.
rules:
  - name: structuring
    description: A third payment within a week that stays just under 10,000
    window: 7d
    where: 9000 <= amount < 10000
    when: 9000 <= amount < 10000 and count() >= 3
    examples:
      - rows:
          - {time: 2025-01-06, amount: 9500}
          - {time: 2025-01-07, amount: 10000}
          - {time: 2025-01-08, amount: 9000}
          - {time: 2025-01-13, amount: 9999.99}
          - {time: 2025-01-16, amount: 9500}
        alerts: [false, false, false, true, false]
  - name: pass_through
    description: Over 1,000 came in within a day, and over 90% as much was sent on
    window: 24h
    where: not is_null(counterparty)
    when: >
      not is_null(counterparty) and sum(amount, by={counterparty: entity}) > 1000
      and sum(amount) > 0.9 * sum(amount, by={counterparty: entity})
    examples:
      - rows:
          - {time: 2025-01-06 09:00, entity: source, counterparty: mule, amount: 5000}
          - {time: 2025-01-06 10:00, entity: mule, counterparty: abroad, amount: 4000}
          - {time: 2025-01-06 11:00, entity: mule, counterparty: abroad, amount: 800}
          - {time: 2025-01-07 10:00, entity: mule, counterparty: abroad, amount: 9000}
        alerts: [false, false, true, false]
  - name: fan_in
    description: A transfer to an account that more than 5 entities paid within a day
    by: [counterparty]
    window: 24h
    when: distinct(entity) > 5
    examples:
      - rows:
          - {time: 2025-01-06 09:00, entity: a, counterparty: hub}
          - {time: 2025-01-06 10:00, entity: b, counterparty: hub}
          - {time: 2025-01-06 11:00, entity: c, counterparty: hub}
          - {time: 2025-01-06 12:00, entity: d, counterparty: hub}
          - {time: 2025-01-06 13:00, entity: e, counterparty: hub}
          - {time: 2025-01-06 14:00, entity: e, counterparty: hub}
          - {time: 2025-01-06 15:00, entity: f, counterparty: hub}
        alerts: [false, false, false, false, false, false, true]
  - name: fan_out
    description: Transfers to more than 5 different accounts within a day
    window: 24h
    when: not is_null(counterparty) and distinct(counterparty) > 5
    examples:
      - rows:
          - {time: 2025-01-06 09:00, counterparty: a}
          - {time: 2025-01-06 10:00, counterparty: b}
          - {time: 2025-01-06 11:00, counterparty: c}
          - {time: 2025-01-06 12:00, counterparty: d}
          - {time: 2025-01-06 13:00, counterparty: e}
          - {time: 2025-01-06 14:00, counterparty: f}
          - {time: 2025-01-06 15:00, counterparty: null}
        alerts: [false, false, false, false, false, true, false]
  - name: dormant_account_wakes
    description: An amount over 1,000 after more than 90 days without a payment
    when: amount > 1000 and since_previous() / 86400 > 90
    examples:
      - rows:
          - {time: 2025-01-06, amount: 5000}
          - {time: 2025-05-06, amount: 5000}
          - {time: 2025-06-06, amount: 5000}
        alerts: [false, true, false]
  - name: round_amounts
    description: A third payment in whole thousands within 30 days
    window: 30d
    where: amount > 0 and amount % 1000 == 0
    when: amount > 0 and amount % 1000 == 0 and count() >= 3
    examples:
      - rows:
          - {time: 2025-01-06, amount: 2000}
          - {time: 2025-01-07, amount: 2500}
          - {time: 2025-01-08, amount: 1000}
          - {time: 2025-01-09, amount: 12000}
        alerts: [false, false, false, true]
