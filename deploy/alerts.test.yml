# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a device that fails or vanishes is lost, but not one whose whole agent is down
    interval: 1m
    input_series:
      - { series: 'up{job="accelinfo",instance="b"}', values: "1 1 0x20" }
      - { series: 'accelinfo_driver_fault{instance="c",vendor="nvidia",kind="timeout"}', values: "1x20" }
      - { series: 'accelinfo_build_info{instance="a"}', values: "1x20" }
      - { series: 'accelinfo_device_up{instance="a",id="nvidia:0"}', values: "1x20" }
      - { series: 'accelinfo_device_up{instance="a",id="nvidia:1"}', values: "1 1 0x20" }
      - { series: 'accelinfo_device_up{instance="a",id="nvidia:2"}', values: "1 1 stale" }
      - { series: 'accelinfo_memory_size_bytes{instance="a",id="nvidia:2"}', values: "80 80 stale" }
      - { series: 'accelinfo_memory_size_bytes{instance="b",id="nvidia:0"}', values: "80 80 stale" }
    alert_rule_test:
      - { alertname: AcceleratorLost, eval_time: 3m, exp_alerts: [] }
      - alertname: AcceleratorLost
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, id: "nvidia:1" }
            exp_annotations: { summary: "nvidia:1 on a has failed, cannot be read or is gone" }
          - exp_labels: { severity: critical, instance: a, id: "nvidia:2" }
            exp_annotations: { summary: "nvidia:2 on a has failed, cannot be read or is gone" }
      - alertname: AcceleratorDriverFault
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, instance: c, vendor: nvidia, kind: timeout }
            exp_annotations: { summary: "the nvidia driver on c: timeout" }
      - alertname: AccelinfoAgentDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, job: accelinfo, instance: b }
            exp_annotations: { summary: "b cannot be scraped" }

  - name: a card that is not ours, or is starting, is not lost
    interval: 1m
    input_series:
      - { series: 'accelinfo_build_info{instance="a"}', values: "1x20" }
      - { series: 'accelinfo_device_withheld{instance="a",id="nvidia:0",kind="device_withheld"}', values: "1x20" }
      - { series: 'accelinfo_memory_size_bytes{instance="a",id="nvidia:1"}', values: "80 80 stale" }
      - { series: 'accelinfo_device_withheld{instance="a",id="nvidia:1",kind="other_driver"}', values: "_ _ 1x18" }
      - { series: 'accelinfo_memory_size_bytes{instance="a",id="nvidia:2"}', values: "80 80 stale" }
      - { series: 'accelinfo_device_starting{instance="a",id="nvidia:2"}', values: "_ _ 1x18" }
      # This one worked, and the driver no longer shows it.
      - { series: 'accelinfo_memory_size_bytes{instance="a",id="nvidia:3"}', values: "80 80 stale" }
      - { series: 'accelinfo_device_withheld{instance="a",id="nvidia:3",kind="device_withheld"}', values: "_ _ 1x18" }
    alert_rule_test:
      - alertname: AcceleratorLost
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, id: "nvidia:3" }
            exp_annotations: { summary: "nvidia:3 on a has failed, cannot be read or is gone" }

  - name: each reading alerts for the device in trouble, and not for its healthy neighbour
    interval: 1m
    input_series:
      - { series: 'accelinfo_sample_age_seconds{instance="a",id="amd:0"}', values: "0+60x20" }
      - { series: 'accelinfo_sample_age_seconds{instance="a",id="amd:1"}', values: "2x20" }
      - { series: 'accelinfo_temperature_celsius{instance="a",id="amd:0"}', values: "91x20" }
      - { series: 'accelinfo_temperature_celsius{instance="a",id="amd:1"}', values: "70x10 91 70x10" }
      - { series: 'accelinfo_throttled{instance="a",id="amd:0",reason="thermal"}', values: "1x20" }
      - { series: 'accelinfo_throttled{instance="a",id="amd:1",reason="power_cap"}', values: "1x20" }
      - { series: 'accelinfo_ecc_errors_total{instance="a",id="amd:0",severity="uncorrected"}', values: "0x5 1x15" }
      - { series: 'accelinfo_ecc_errors_total{instance="a",id="amd:1",severity="uncorrected"}', values: "4x20" }
      - { series: 'accelinfo_ecc_errors_total{instance="a",id="amd:1",severity="corrected"}', values: "0+1x20" }
      - { series: 'accelinfo_partition_memory_size_bytes{instance="a",id="amd:0.1"}', values: "100x20" }
      - { series: 'accelinfo_partition_memory_available_bytes{instance="a",id="amd:0.1"}', values: "1x20" }
      - { series: 'accelinfo_memory_size_bytes{instance="a",id="amd:1"}', values: "100x20" }
      - { series: 'accelinfo_memory_available_bytes{instance="a",id="amd:1"}', values: "10x20" }
    alert_rule_test:
      - alertname: AcceleratorStale
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, id: "amd:0" }
            exp_annotations: { summary: "amd:0 on a has stopped answering" }
      - alertname: AcceleratorHot
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, id: "amd:0" }
            exp_annotations: { summary: "amd:0 on a is at 91 °C" }
      - alertname: AcceleratorThrottled
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, id: "amd:0", reason: thermal }
            exp_annotations: { summary: "amd:0 on a is throttled: thermal" }
      - alertname: AcceleratorEccErrors
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, id: "amd:0" }
            exp_annotations: { summary: "amd:0 on a has new uncorrected memory errors" }
      - alertname: AcceleratorMemoryNearlyFull
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: info, instance: a, id: "amd:0.1" }
            exp_annotations: { summary: "amd:0.1 on a has under 3% of its memory free" }
