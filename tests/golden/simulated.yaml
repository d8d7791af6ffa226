# After a change that is meant to move a figure, freeze anew: python -m tests.golden.projects
generators:
  assigned:
    verdict: unfit
    rank: 1
    table: {entities: assigned, rows: 4276, size_ks: 0.06274}
    disclosure: {verdict: clear, near_copies: 0.0, twins: null}
    rules:
      burst_1h: {status: 'off', gap: 4.714, measure: alerts_per_1000_rows, scope: all}
      merchants_24h: {status: 'off', gap: 39.96, measure: alerts_per_1000_rows, scope: all}
      spend_24h: {status: 'off', gap: 45.71, measure: alerts_per_1000_rows, scope: all}
      new_account_24h: {status: 'off', gap: 1.433, measure: entity_share, scope: all}
      payment_methods_7d: {status: 'off', gap: 20.29, measure: alerts_per_1000_rows, scope: all}
      amount_spike: {status: 'off', gap: -1.0, measure: entity_share, scope: all}
      failures_1h: {status: unchecked, gap: -0.3406, measure: entity_share, scope: all}
      ips_24h: {status: 'off', gap: 27.53, measure: alerts_per_1000_rows, scope: all}
      same_merchant_1h: {status: unchecked, gap: 0.0, measure: entity_share, scope: all}
      impossible_travel: {status: 'off', gap: 23.67, measure: alerts_per_1000_rows, scope: all}
      country_change_1h: {status: 'off', gap: 15.1, measure: alerts_per_1000_rows, scope: all}
      amount_volatility_1h: {status: 'off', gap: -1.0, measure: entity_share, scope: all}
      card_testing: {status: unchecked, gap: -1.0, measure: entity_share, scope: all}
      shared_device: {status: unchecked, gap: 0.0, measure: entity_share, scope: all}
    causes:
      amount_spike: {column_distorted amount: 1.0}
      spend_24h: {column_distorted amount: 0.9375, independent_rows: 0.3654}
      amount_volatility_1h: {column_distorted amount: 1.0}
      country_change_1h: {column_distorted country: 0.8161, independent_rows: 0.7465}
      merchants_24h: {independent_rows: 1.0}
      impossible_travel: {independent_rows: 1.0}
      ips_24h: {independent_rows: 1.0}
      payment_methods_7d: {independent_rows: 1.0}
      burst_1h: {independent_rows: 0.9972}
      new_account_24h: {independent_rows: 1.0}
    scopes:
      all: {verdict: degraded, b_vr: 0.2314, dr: 13.68, dr_adjusted: 2.402}
      '0': {verdict: degraded, b_vr: 0.2173, dr: 12.85, dr_adjusted: 2.245}
      '1': {verdict: degraded, b_vr: 0.2199, dr: 2.412, dr_adjusted: 1.761}
    layers:
      P1: {verdict: degraded, dr: 21.09, dr_adjusted: 4.412}
      P2: {verdict: degraded, dr: 16.32, dr_adjusted: 1.287}
      P3: {verdict: within_noise, dr: 31.47, dr_adjusted: 0.6781}
      time: {verdict: within_noise, dr: 0.4793, dr_adjusted: 0.4793}
      columns: {verdict: degraded, dr: 4.005, dr_adjusted: 4.005}
      downstream: {verdict: within_noise, dr: 6.687, dr_adjusted: 0.978}
      copying: {verdict: within_noise, dr: null, dr_adjusted: null}
      P4: {verdict: degraded, dr: 13.68, dr_adjusted: 2.402}
  native:
    verdict: unfit
    rank: 2
    table: {entities: native, rows: 5763, size_ks: 0.025}
    disclosure: {verdict: clear, near_copies: 0.0, twins: 0.004202}
    rules:
      burst_1h: {status: fit, gap: -0.1715, measure: catch_rate, scope: all}
      merchants_24h: {status: unchecked, gap: -0.06578, measure: alerts_per_1000_rows, scope: all}
      spend_24h: {status: 'off', gap: 3.633, measure: alerts_per_entity, scope: all}
      new_account_24h: {status: fit, gap: -0.2, measure: entity_share, scope: all}
      payment_methods_7d: {status: fit, gap: 0.1395, measure: entity_share, scope: all}
      amount_spike: {status: fit, gap: 0.1587, measure: precision, scope: all}
      failures_1h: {status: unchecked, gap: -0.3333, measure: entity_share, scope: all}
      ips_24h: {status: unchecked, gap: -0.2966, measure: catch_rate, scope: all}
      same_merchant_1h: {status: unchecked, gap: 0.0, measure: entity_share, scope: all}
      impossible_travel: {status: fit, gap: -0.1866, measure: catch_rate, scope: all}
      country_change_1h: {status: unchecked, gap: -0.2657, measure: catch_rate, scope: all}
      amount_volatility_1h: {status: 'off', gap: 2.943, measure: alerts_per_entity, scope: all}
      card_testing: {status: unchecked, gap: -0.75, measure: entity_share, scope: all}
      shared_device: {status: unchecked, gap: 0.0, measure: entity_share, scope: all}
    causes:
      spend_24h: {column_distorted amount: 0.9492}
      amount_volatility_1h: {column_distorted amount: 0.9608}
    scopes:
      all: {verdict: degraded, b_vr: 0.02571, dr: 1.521, dr_adjusted: 1.521}
      '0': {verdict: degraded, b_vr: 0.02571, dr: 1.521, dr_adjusted: 1.521}
      '1': {verdict: within_noise, b_vr: 0.08389, dr: 0.92, dr_adjusted: 0.92}
    layers:
      P1: {verdict: degraded, dr: 3.124, dr_adjusted: 3.124}
      P2: {verdict: degraded, dr: 0.8652, dr_adjusted: 0.8652}
      P3: {verdict: within_noise, dr: 0.842, dr_adjusted: 0.842}
      time: {verdict: within_noise, dr: 0.529, dr_adjusted: 0.529}
      columns: {verdict: degraded, dr: 1.526, dr_adjusted: 1.526}
      downstream: {verdict: within_noise, dr: 0.7904, dr_adjusted: 0.7904}
      copying: {verdict: within_noise, dr: null, dr_adjusted: null}
      P4: {verdict: degraded, dr: 1.521, dr_adjusted: 1.521}
  ours:
    verdict: undetermined
    rank: 1
    table: {entities: native, rows: 5813, size_ks: 0.045}
    disclosure: {verdict: clear, near_copies: 0.0, twins: 0.004255}
    rules:
      burst_1h: {status: fit, gap: -0.1088, measure: alerts_per_entity, scope: '1'}
      merchants_24h: {status: unchecked, gap: -0.1644, measure: alerts_per_1000_rows, scope: all}
      spend_24h: {status: unchecked, gap: -0.3173, measure: alerts_per_1000_rows, scope: all}
      new_account_24h: {status: fit, gap: -0.07631, measure: alerts_per_1000_rows, scope: all}
      payment_methods_7d: {status: unchecked, gap: -0.2434, measure: alerts_per_1000_rows, scope: '0'}
      amount_spike: {status: fit, gap: -0.1166, measure: alerts_per_entity, scope: '1'}
      failures_1h: {status: unchecked, gap: 0.6309, measure: alerts_per_1000_rows, scope: all}
      ips_24h: {status: fit, gap: -0.09725, measure: alerts_per_entity, scope: '1'}
      same_merchant_1h: {status: unchecked, gap: null, measure: entity_share, scope: all}
      impossible_travel: {status: fit, gap: -0.1798, measure: alerts_per_entity, scope: '1'}
      country_change_1h: {status: unchecked, gap: -0.2198, measure: alerts_per_entity, scope: '1'}
      amount_volatility_1h: {status: unchecked, gap: -0.2095, measure: alerts_per_entity, scope: '1'}
      card_testing: {status: unchecked, gap: -0.4201, measure: alerts_per_1000_rows, scope: all}
      shared_device: {status: unchecked, gap: 0.0, measure: entity_share, scope: all}
    causes: {}
    scopes:
      all: {verdict: within_noise, b_vr: 0.003036, dr: 0.1796, dr_adjusted: 0.1796}
      '0': {verdict: within_noise, b_vr: 0.003765, dr: 0.2227, dr_adjusted: 0.2227}
      '1': {verdict: within_noise, b_vr: 0.02181, dr: 0.2392, dr_adjusted: 0.2392}
    layers:
      P1: {verdict: within_noise, dr: 0.5024, dr_adjusted: 0.5024}
      P2: {verdict: within_noise, dr: 0.5586, dr_adjusted: 0.5586}
      P3: {verdict: degraded, dr: 1.808, dr_adjusted: 1.808}
      time: {verdict: within_noise, dr: 0.4946, dr_adjusted: 0.4946}
      columns: {verdict: within_noise, dr: 0.5286, dr_adjusted: 0.5286}
      downstream: {verdict: within_noise, dr: 0.4522, dr_adjusted: 0.4522}
      copying: {verdict: within_noise, dr: null, dr_adjusted: null}
      P4: {verdict: within_noise, dr: 0.1796, dr_adjusted: 0.1796}
checksums:
  format: {values: 1, sum: 0.957017}
  real: {values: 47, sum: 243.451376}
  leaderboard: {values: 6562, sum: 13217.236284}
  downstream: {values: 254, sum: 318.276889}
  assigned table: {values: 7, sum: 31.526823}
  assigned scopes all: {values: 753, sum: 1364.422318}
  assigned scopes 0: {values: 753, sum: 1505.912769}
  assigned scopes 1: {values: 753, sum: 1357.579226}
  assigned decision: {values: 763, sum: 1785.634382}
  assigned layers: {values: 28, sum: 76.699975}
  assigned metrics P1: {values: 152, sum: 962.967414}
  assigned metrics P2: {values: 166, sum: 264.072106}
  assigned metrics P3: {values: 228, sum: 458.497641}
  assigned metrics time: {values: 53, sum: 51.056271}
  assigned metrics columns: {values: 181, sum: 477.430889}
  assigned metrics copying: {values: 30, sum: 45.638527}
  assigned diagnosis: {values: 386, sum: 1112.476751}
  assigned threshold_ranges: {values: 56, sum: 162.538821}
  assigned threshold_transfer: {values: 196, sum: 332.853387}
  assigned budget_transfer: {values: 273, sum: 630.934474}
  native table: {values: 7, sum: 30.556962}
  native scopes all: {values: 753, sum: 1197.871551}
  native scopes 0: {values: 753, sum: 1225.351051}
  native scopes 1: {values: 753, sum: 1351.001859}
  native decision: {values: 378, sum: 764.985615}
  native layers: {values: 27, sum: 50.821227}
  native metrics P1: {values: 152, sum: 802.285189}
  native metrics P2: {values: 163, sum: 169.224019}
  native metrics P3: {values: 228, sum: 326.647797}
  native metrics time: {values: 53, sum: 64.121542}
  native metrics columns: {values: 181, sum: 465.094909}
  native metrics copying: {values: 40, sum: 66.842231}
  native diagnosis: {values: 76, sum: 252.994341}
  native threshold_ranges: {values: 56, sum: 159.616818}
  native threshold_transfer: {values: 196, sum: 323.273743}
  native budget_transfer: {values: 294, sum: 706.099394}
  ours table: {values: 7, sum: 29.874709}
  ours scopes all: {values: 753, sum: 1141.942706}
  ours scopes 0: {values: 753, sum: 1198.814953}
  ours scopes 1: {values: 753, sum: 1350.878919}
  ours decision: {values: 288, sum: 482.206939}
  ours layers: {values: 23, sum: 39.217812}
  ours metrics P1: {values: 70, sum: 74.80812}
  ours metrics P2: {values: 160, sum: 159.008366}
  ours metrics P3: {values: 310, sum: 504.078259}
  ours metrics time: {values: 53, sum: 62.788169}
  ours metrics columns: {values: 140, sum: 148.319203}
  ours metrics copying: {values: 40, sum: 66.927837}
  ours threshold_ranges: {values: 56, sum: 164.43679}
  ours threshold_transfer: {values: 196, sum: 323.955318}
  ours budget_transfer: {values: 294, sum: 699.098244}
  preview: {values: 133, sum: 124.346354}
