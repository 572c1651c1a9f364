# promtool test rules dcgm.test.yml
rule_files: [dcgm.yml]

tests:
  - name: a board has dcgm-exporter's labels and its target's, and a partition or another vendor has no series
    interval: 1m
    input_series:
      - series: 'accelinfo_device_info{job="j",instance="node01:9777",rack="r1",id="nvidia:3",uuid="GPU-3",vendor="nvidia",kind="gpu",name="NVIDIA H100",arch="sm_90",pci_address="0000:18:00.0",driver_version="580.95.05",unified="false"}'
        values: "1"
      - { series: 'accelinfo_temperature_celsius{job="j",instance="node01:9777",rack="r1",id="nvidia:3",uuid="GPU-3"}', values: "66" }
      - { series: 'accelinfo_device_info{job="j",instance="node01:9777",id="nvidia:3.0",vendor="nvidia",parent="nvidia:3"}', values: "1" }
      - { series: 'accelinfo_temperature_celsius{job="j",instance="node01:9777",id="nvidia:3.0"}', values: "66" }
      - { series: 'accelinfo_device_info{job="j",instance="node01:9777",id="amd:0",vendor="amd"}', values: "1" }
      - { series: 'accelinfo_temperature_celsius{job="j",instance="node01:9777",id="amd:0"}', values: "50" }
    promql_expr_test:
      - expr: DCGM_FI_DEV_GPU_TEMP
        exp_samples:
          - labels: 'DCGM_FI_DEV_GPU_TEMP{job="j",instance="node01:9777",rack="r1",id="nvidia:3",gpu="3",device="nvidia3",UUID="GPU-3",modelName="NVIDIA H100",pci_bus_id="00000000:18:00.0",DCGM_FI_DRIVER_VERSION="580.95.05",hostname="node01",Hostname="node01"}'
            value: 66
      # What is unknown has no series here either.
      - { expr: DCGM_FI_DEV_POWER_USAGE, exp_samples: [] }

  - name: each value is in dcgm-exporter's unit
    interval: 1m
    input_series:
      - { series: 'accelinfo_device_info{instance="a",id="nvidia:0",vendor="nvidia"}', values: "1" }
      - { series: 'accelinfo_clock_hertz{instance="a",id="nvidia:0",domain="core"}', values: "1980000000" }
      - { series: 'accelinfo_clock_hertz{instance="a",id="nvidia:0",domain="memory"}', values: "2619000000" }
      - { series: 'accelinfo_temperature_celsius{instance="a",id="nvidia:0"}', values: "66" }
      - { series: 'accelinfo_power_watts{instance="a",id="nvidia:0"}', values: "599.5" }
      - { series: 'accelinfo_energy_joules_total{instance="a",id="nvidia:0"}', values: "12.5" }
      - { series: 'accelinfo_utilization_ratio{instance="a",id="nvidia:0"}', values: "0.57" }
      - { series: 'accelinfo_memory_used_bytes{instance="a",id="nvidia:0"}', values: "1048576000" }
      - { series: 'accelinfo_memory_available_bytes{instance="a",id="nvidia:0"}', values: "83886080000" }
      - { series: 'accelinfo_last_xid_code{instance="a",id="nvidia:0"}', values: "119" }
      - { series: 'accelinfo_pcie_replays_total{instance="a",id="nvidia:0"}', values: "9" }
      - { series: 'accelinfo_remapped_rows_total{instance="a",id="nvidia:0",cause="corrected"}', values: "3" }
      - { series: 'accelinfo_remapped_rows_total{instance="a",id="nvidia:0",cause="uncorrected"}', values: "2" }
      - { series: 'accelinfo_row_remap_failed{instance="a",id="nvidia:0"}', values: "0" }
      - { series: 'accelinfo_licensed{instance="a",id="nvidia:0"}', values: "1" }
      - { series: 'accelinfo_memory_size_bytes{instance="a",id="nvidia:0"}', values: "85520809984" }
      - { series: 'accelinfo_power_limit_watts{instance="a",id="nvidia:0"}', values: "700" }
      - { series: 'accelinfo_fan_speed_ratio{instance="a",id="nvidia:0"}', values: "0.29" }
      - { series: 'accelinfo_ecc_errors_total{instance="a",id="nvidia:0",severity="corrected"}', values: "7" }
      - { series: 'accelinfo_ecc_errors_total{instance="a",id="nvidia:0",severity="uncorrected"}', values: "6" }
      - { series: 'accelinfo_row_remap_pending{instance="a",id="nvidia:0"}', values: "1" }
      - { series: 'accelinfo_pcie_generation{instance="a",id="nvidia:0"}', values: "4" }
      - { series: 'accelinfo_pcie_max_generation{instance="a",id="nvidia:0"}', values: "5" }
      - { series: 'accelinfo_pcie_width{instance="a",id="nvidia:0"}', values: "8" }
      - { series: 'accelinfo_pcie_max_width{instance="a",id="nvidia:0"}', values: "16" }
    promql_expr_test:
      - { expr: sum(DCGM_FI_DEV_SM_CLOCK), exp_samples: [{ labels: "{}", value: 1980 }] }
      - { expr: sum(DCGM_FI_DEV_MEM_CLOCK), exp_samples: [{ labels: "{}", value: 2619 }] }
      - { expr: sum(DCGM_FI_DEV_GPU_TEMP), exp_samples: [{ labels: "{}", value: 66 }] }
      - { expr: sum(DCGM_FI_DEV_POWER_USAGE), exp_samples: [{ labels: "{}", value: 599.5 }] }
      - { expr: sum(DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION), exp_samples: [{ labels: "{}", value: 12500 }] }
      - { expr: sum(DCGM_FI_DEV_GPU_UTIL), exp_samples: [{ labels: "{}", value: 57 }] }
      - { expr: sum(DCGM_FI_DEV_FB_USED), exp_samples: [{ labels: "{}", value: 1000 }] }
      - { expr: sum(DCGM_FI_DEV_FB_FREE), exp_samples: [{ labels: "{}", value: 80000 }] }
      - { expr: sum(DCGM_FI_DEV_FB_RESERVED), exp_samples: [{ labels: "{}", value: 559 }] }
      - { expr: sum(DCGM_FI_DEV_XID_ERRORS), exp_samples: [{ labels: "{}", value: 119 }] }
      - { expr: sum(DCGM_FI_DEV_PCIE_REPLAY_COUNTER), exp_samples: [{ labels: "{}", value: 9 }] }
      - { expr: sum(DCGM_FI_DEV_CORRECTABLE_REMAPPED_ROWS), exp_samples: [{ labels: "{}", value: 3 }] }
      - { expr: sum(DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS), exp_samples: [{ labels: "{}", value: 2 }] }
      - { expr: sum(DCGM_FI_DEV_ROW_REMAP_FAILURE), exp_samples: [{ labels: "{}", value: 0 }] }
      - { expr: sum(DCGM_FI_DEV_VGPU_LICENSE_STATUS), exp_samples: [{ labels: "{}", value: 1 }] }
      - { expr: sum(DCGM_FI_DEV_FB_TOTAL), exp_samples: [{ labels: "{}", value: 81559 }] }
      - { expr: sum(DCGM_FI_DEV_ENFORCED_POWER_LIMIT), exp_samples: [{ labels: "{}", value: 700 }] }
      - { expr: sum(DCGM_FI_DEV_FAN_SPEED), exp_samples: [{ labels: "{}", value: 29 }] }
      - { expr: sum(DCGM_FI_DEV_ECC_SBE_VOL_TOTAL), exp_samples: [{ labels: "{}", value: 7 }] }
      - { expr: sum(DCGM_FI_DEV_ECC_DBE_VOL_TOTAL), exp_samples: [{ labels: "{}", value: 6 }] }
      - { expr: sum(DCGM_FI_DEV_ROW_REMAP_PENDING), exp_samples: [{ labels: "{}", value: 1 }] }
      - { expr: sum(DCGM_FI_DEV_PCIE_LINK_GEN), exp_samples: [{ labels: "{}", value: 4 }] }
      - { expr: sum(DCGM_FI_DEV_PCIE_MAX_LINK_GEN), exp_samples: [{ labels: "{}", value: 5 }] }
      - { expr: sum(DCGM_FI_DEV_PCIE_LINK_WIDTH), exp_samples: [{ labels: "{}", value: 8 }] }
      - { expr: sum(DCGM_FI_DEV_PCIE_MAX_LINK_WIDTH), exp_samples: [{ labels: "{}", value: 16 }] }
