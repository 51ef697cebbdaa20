kprof_library(advice
  SOURCES advice.cpp adviser.cpp attention_rule.cpp background.cpp collective_rule.cpp counter_rules.cpp fusion_rules.cpp grid_rule.cpp
          host_rules.cpp layout_rule.cpp ledger.cpp matrix_rules.cpp transfer_rules.cpp workload.cpp
  PUBLIC kprof::analysis)
