# Prometheus alert rules for the metrics of `cmspop status --prometheus`. See docs/monitoring.md.
groups:
  - name: cmspop
    rules:
      - alert: CmspopDayNeedsAPerson
        expr: cmspop_needing_a_person > 0
        for: 3h # The hourly repair gets its chance first.
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.dag }} has days that need a person: {{ $value }}"
          description: "`cmspop status --check --dag {{ $labels.dag }}` names them."

      - alert: CmspopNoRecentDay
        # The second condition spares a pipeline that was retired with all its days done.
        expr: >-
          time() - cmspop_newest_done_day_timestamp_seconds > 5 * 86400
          and sum without (state) (cmspop_day_states{state!="done"}) > 0
        for: 3h
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.dag }} has finished none of the last four days"
          description: "`cmspop status --dag {{ $labels.dag }}` says what each day lacks."

      - alert: CmspopStreamFlagged
        expr: cmspop_flags > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.stream }} is flagged as {{ $labels.kind }} on its newest day"
          description: "Its producer may be down, or may have renamed a field."

      - alert: CmspopMetricsStopped
        expr: time() - cmspop_status_timestamp_seconds > 2 * 3600 or absent(cmspop_status_timestamp_seconds)
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: "cmspop's metrics are old or absent"
          description: "`cmspop status --prometheus` fails, or is no longer run."
