# A rule here is skipped, and listed as skipped, when no column has a role that it reads.
rules:
  - name: burst_1h
    description: More than 3 payments within an hour
    window: 1h
    when: count() > 3
  - name: merchants_24h
    description: More than 5 different merchants within a day
    window: 24h
    when: distinct(merchant) > 5
  - name: spend_24h
    description: More than 1,000 spent within a day
    window: 24h
    when: sum(amount) > 1000
  - name: new_account_24h
    description: More than one payment within a day, on an account under a week old
    window: 24h
    when: account_age < 7 and count() > 1
  - name: payment_methods_7d
    description: More than 2 different payment methods within a week
    window: 7d
    when: distinct(payment_method) > 2
  - name: amount_spike
    description: An amount over 3 times the median of the past 30 days
    window: 30d
    when: median(amount, past=True) > 0 and amount / median(amount, past=True) > 3
  - name: failures_1h
    description: More than 2 failed payments within an hour
    window: 1h
    where: failed
    when: count() > 2
  - name: ips_24h
    description: More than 3 different IP addresses within a day
    window: 24h
    when: distinct(ip) > 3
