kprof_library(advice
  SOURCES advice.cpp attention_rule.cpp fusion_rules.cpp host_rules.cpp matrix_rules.cpp transfer_rules.cpp
          workload.cpp
  PUBLIC kprof::analysis)
