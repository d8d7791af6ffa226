# After a change that is meant to move a figure, freeze anew: python -m tests.golden.projects
generators:
  native:
    verdict: unfit
    rank: 2
    table: {entities: native, rows: 22124, size_ks: 0.009607}
    disclosure: {verdict: leaks, near_copies: 1.0, twins: 0.998}
    rules:
      burst_1h: {status: fit, gap: -0.1474, measure: alerts_per_entity, scope: '0'}
      merchants_24h: {status: unchecked, gap: -0.25, measure: entity_share, scope: all}
      spend_24h: {status: fit, gap: -0.09445, measure: alerts_per_entity, scope: '0'}
      countries_7d: {status: unchecked, gap: 1.006, measure: alerts_per_1000_rows, scope: all}
      amount_spike: {status: unchecked, gap: -0.2089, measure: alerts_per_entity, scope: '1'}
      same_merchant_1h: {status: fit, gap: 0.1005, measure: entity_share, scope: '0'}
      cancellations_1h: {status: unchecked, gap: 0.8388, measure: alerts_per_1000_rows, scope: all}
      amount_volatility_1h: {status: fit, gap: -0.05356, measure: alerts_per_entity, scope: '0'}
      shared_merchant: {status: 'off', gap: 45.0, measure: alerts_per_1000_rows, scope: all}
      busy_day_for_this_customer: {status: fit, gap: 0.08483, measure: entity_share, scope: '0'}
      small_then_large: {status: fit, gap: 0.1411, measure: entity_share, scope: '0'}
      large_at_new_merchant: {status: fit, gap: -0.1217, measure: alerts_per_entity, scope: all}
      above_own_quantile: {status: fit, gap: -0.1, measure: alerts_per_entity, scope: all}
      wide_range: {status: fit, gap: -0.07331, measure: alerts_per_entity, scope: '0'}
      quick_repeat: {status: fit, gap: 0.1519, measure: catch_rate, scope: all}
      dormant: {status: fit, gap: -0.1398, measure: entity_share, scope: '1'}
      eager_newcomer: {status: fit, gap: 0.1592, measure: catch_rate, scope: all}
      evening_or_sunday_abroad: {status: fit, gap: -0.1702, measure: alerts_per_entity, scope: all}
      round_amount: {status: unchecked, gap: 0.3593, measure: alerts_per_1000_rows, scope: '0'}
    causes:
      shared_merchant: {duplicated_entities: 0.9941}
    scopes:
      all: {verdict: degraded, b_vr: 0.01809, dr: 3.913, dr_adjusted: 3.913}
      '0': {verdict: degraded, b_vr: 0.0182, dr: 3.91, dr_adjusted: 3.91}
      '1': {verdict: degraded, b_vr: 0.02234, dr: 2.152, dr_adjusted: 2.152}
    layers:
      P1: {verdict: within_noise, dr: 0.3972, dr_adjusted: 0.3972}
      P2: {verdict: within_noise, dr: 0.4718, dr_adjusted: 0.4718}
      P3: {verdict: degraded, dr: 1.724, dr_adjusted: 1.724}
      time: {verdict: degraded, dr: 17.75, dr_adjusted: 17.75}
      columns: {verdict: within_noise, dr: 0.494, dr_adjusted: 0.494}
      downstream: {verdict: within_noise, dr: 0.8233, dr_adjusted: 0.8233}
      copying: {verdict: degraded, dr: null, dr_adjusted: null}
      P4: {verdict: degraded, dr: 3.913, dr_adjusted: 3.913}
  tvae:
    verdict: unfit
    rank: 1
    table: {entities: assigned, rows: 22190, size_ks: 0.1017}
    disclosure: {verdict: clear, near_copies: 0.0, twins: null}
    rules:
      burst_1h: {status: 'off', gap: 75.51, measure: alerts_per_1000_rows, scope: all}
      merchants_24h: {status: unchecked, gap: -1.0, measure: entity_share, scope: all}
      spend_24h: {status: 'off', gap: 4.063, measure: alerts_per_1000_rows, scope: all}
      countries_7d: {status: 'off', gap: 760.0, measure: alerts_per_1000_rows, scope: all}
      amount_spike: {status: 'off', gap: 7.414, measure: precision, scope: all}
      same_merchant_1h: {status: 'off', gap: 35.58, measure: alerts_per_1000_rows, scope: all}
      cancellations_1h: {status: 'off', gap: 157.9, measure: catch_rate, scope: all}
      amount_volatility_1h: {status: 'off', gap: 1.546, measure: alerts_per_1000_rows, scope: all}
      shared_merchant: {status: 'off', gap: 118.8, measure: alerts_per_1000_rows, scope: all}
      busy_day_for_this_customer: {status: 'off', gap: 42.67, measure: alerts_per_1000_rows, scope: all}
      small_then_large: {status: 'off', gap: 2.547, measure: alerts_per_1000_rows, scope: all}
      large_at_new_merchant: {status: 'off', gap: -0.9874, measure: alerts_per_entity, scope: all}
      above_own_quantile: {status: 'off', gap: -0.8393, measure: entity_share, scope: '1'}
      wide_range: {status: 'off', gap: -1.0, measure: precision, scope: all}
      quick_repeat: {status: 'off', gap: 6.714, measure: alerts_per_1000_rows, scope: all}
      dormant: {status: 'off', gap: -1.0, measure: entity_share, scope: all}
      eager_newcomer: {status: 'off', gap: 46.04, measure: alerts_per_1000_rows, scope: all}
      evening_or_sunday_abroad: {status: 'off', gap: -0.8849, measure: entity_share, scope: '1'}
      round_amount: {status: 'off', gap: -0.9583, measure: alerts_per_entity, scope: all}
    causes:
      shared_merchant: {sharing_invented product: 0.9898}
      same_merchant_1h: {column_distorted product: 0.9989}
      quick_repeat: {timestamps_distorted time: 0.9683, independent_rows: 0.58}
      countries_7d: {column_distorted country: 0.968, independent_rows: 1.0}
      wide_range: {column_distorted amount: 0.9131}
      large_at_new_merchant: {column_distorted amount: 0.9274}
      amount_volatility_1h: {column_distorted amount: 0.975, independent_rows: 1.0}
      amount_spike: {column_distorted amount: 0.8035}
      small_then_large: {column_distorted amount: 1.0, independent_rows: 0.4064}
      round_amount: {column_distorted amount: 0.9342}
      spend_24h: {column_distorted amount: 0.7852, independent_rows: 1.0}
      merchants_24h: {column_distorted product: 1.0}
      above_own_quantile: {column_distorted amount: 0.8635}
      busy_day_for_this_customer: {independent_rows: 0.9856}
      eager_newcomer: {independent_rows: 0.9824}
      burst_1h: {independent_rows: 0.9846}
      dormant: {independent_rows: 1.0}
      cancellations_1h: {independent_rows: 1.0}
      evening_or_sunday_abroad: {independent_rows: 0.9128}
    scopes:
      all: {verdict: degraded, b_vr: 0.1606, dr: 34.73, dr_adjusted: 13.13}
      '0': {verdict: degraded, b_vr: 0.1836, dr: 39.43, dr_adjusted: 13.04}
      '1': {verdict: degraded, b_vr: 0.1414, dr: 13.62, dr_adjusted: 9.517}
    layers:
      P1: {verdict: degraded, dr: 74.24, dr_adjusted: 5.742}
      P2: {verdict: degraded, dr: 55.89, dr_adjusted: 13.95}
      P3: {verdict: degraded, dr: 59.99, dr_adjusted: 83.74}
      time: {verdict: degraded, dr: 24.6, dr_adjusted: 24.6}
      columns: {verdict: degraded, dr: 17.75, dr_adjusted: 17.75}
      downstream: {verdict: degraded, dr: 49.06, dr_adjusted: 5.352}
      copying: {verdict: within_noise, dr: null, dr_adjusted: null}
      P4: {verdict: degraded, dr: 34.73, dr_adjusted: 13.13}
checksums:
  format: {values: 1, sum: 0.957017}
  real: {values: 62, sum: 490.40011}
  leaderboard: {values: 6207, sum: 12064.638348}
  downstream: {values: 188, sum: 299.944684}
  native table: {values: 7, sum: 32.983199}
  native scopes all: {values: 1018, sum: 1521.775374}
  native scopes 0: {values: 1018, sum: 1656.003416}
  native scopes 1: {values: 1018, sum: 1524.570854}
  native decision: {values: 350, sum: 660.114257}
  native layers: {values: 28, sum: 62.156526}
  native metrics P1: {values: 70, sum: 66.662119}
  native metrics P2: {values: 160, sum: 184.036818}
  native metrics P3: {values: 257, sum: 617.67006}
  native metrics time: {values: 58, sum: 79.427717}
  native metrics columns: {values: 80, sum: 86.764778}
  native metrics copying: {values: 60, sum: 92.042826}
  native diagnosis: {values: 38, sum: 135.178702}
  native threshold_ranges: {values: 60, sum: 277.914475}
  native threshold_transfer: {values: 210, sum: 364.797727}
  native budget_transfer: {values: 301, sum: 819.651913}
  tvae table: {values: 7, sum: 26.062706}
  tvae scopes all: {values: 1018, sum: 1929.574582}
  tvae scopes 0: {values: 1018, sum: 2003.450329}
  tvae scopes 1: {values: 1018, sum: 1805.566175}
  tvae decision: {values: 1235, sum: 2545.640372}
  tvae layers: {values: 67, sum: 186.36504}
  tvae metrics P1: {values: 357, sum: 2044.418123}
  tvae metrics P2: {values: 532, sum: 965.051982}
  tvae metrics P3: {values: 349, sum: 1024.542452}
  tvae metrics time: {values: 167, sum: 489.931669}
  tvae metrics columns: {values: 251, sum: 1045.152718}
  tvae metrics copying: {values: 30, sum: 43.993636}
  tvae diagnosis: {values: 737, sum: 1994.182808}
  tvae threshold_ranges: {values: 60, sum: 183.41693}
  tvae threshold_transfer: {values: 210, sum: 384.880997}
  tvae budget_transfer: {values: 336, sum: 871.551942}
  preview: {values: 1, sum: 2.309959}
