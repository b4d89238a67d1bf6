# For `promtool test rules`. Its clock starts at 0, so a day "five days ago" has a negative time.
rule_files: [../../deploy/alerts.yaml]
evaluation_interval: 5m
tests:
  - name: a day that the repair mends, and one that it does not
    interval: 5m
    input_series:
      - { series: 'cmspop_needing_a_person{dag="cms_phedex"}', values: 1x20 0x30 }
      - { series: 'cmspop_needing_a_person{dag="cms_popularity"}', values: 2x50 }
    alert_rule_test:
      - { alertname: CmspopDayNeedsAPerson, eval_time: 1h, exp_alerts: [] }
      - alertname: CmspopDayNeedsAPerson
        eval_time: 4h
        exp_alerts:
          - exp_labels: { severity: warning, dag: cms_popularity }
            exp_annotations:
              summary: "cms_popularity has days that need a person: 2"
              description: "`cmspop status --check --dag cms_popularity` names them."

  - name: one pipeline has stopped, one is on time, and one is retired
    interval: 5m
    input_series:
      - { series: 'cmspop_newest_done_day_timestamp_seconds{dag="cms_popularity"}', values: -432000+0x50 }
      - { series: 'cmspop_day_states{dag="cms_popularity",state="waiting"}', values: 4x50 }
      - { series: 'cmspop_newest_done_day_timestamp_seconds{dag="cms_phedex"}', values: -172800+0x50 }
      - { series: 'cmspop_day_states{dag="cms_phedex",state="waiting"}', values: 1x50 }
      - { series: 'cmspop_newest_done_day_timestamp_seconds{dag="cms_traces"}', values: -864000+0x50 }
      - { series: 'cmspop_day_states{dag="cms_traces",state="done"}', values: 5x50 }
      - { series: 'cmspop_day_states{dag="cms_traces",state="waiting"}', values: 0x50 }
    alert_rule_test:
      - alertname: CmspopNoRecentDay
        eval_time: 4h
        exp_alerts:
          - exp_labels: { severity: critical, dag: cms_popularity }
            exp_annotations:
              summary: cms_popularity has finished none of the last four days
              description: "`cmspop status --dag cms_popularity` says what each day lacks."

  - name: a flag
    interval: 5m
    input_series:
      - { series: 'cmspop_flags{dag="cms_popularity",stream="eos",kind="thin"}', values: 1x3 }
    alert_rule_test:
      - alertname: CmspopStreamFlagged
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, dag: cms_popularity, stream: eos, kind: thin }
            exp_annotations:
              summary: eos is flagged as thin on its newest day
              description: Its producer may be down, or may have renamed a field.

  - name: the file of metrics is no longer renewed, and then it is gone
    interval: 5m
    input_series:
      - { series: cmspop_status_timestamp_seconds, values: 0x40 }
    alert_rule_test:
      - { alertname: CmspopMetricsStopped, eval_time: 1h, exp_alerts: [] }
      - alertname: CmspopMetricsStopped
        eval_time: 3h
        exp_alerts: &stopped
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: cmspop's metrics are old or absent
              description: "`cmspop status --prometheus` fails, or is no longer run."
      - { alertname: CmspopMetricsStopped, eval_time: 5h, exp_alerts: *stopped }
