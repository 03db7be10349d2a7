ptxemu_unit_test(settings SOURCES settings.c LIBRARIES ptxemu_settings)
ptxemu_unit_test(finding_names SOURCES names.c LIBRARIES ptxemu_findings)
ptxemu_unit_test(suppressions SOURCES suppressions.c LIBRARIES ptxemu_findings)
ptxemu_unit_test(finding_tensor SOURCES tensor.c LIBRARIES ptxemu_findings)
ptxemu_unit_test(finding_log SOURCES log.c LIBRARIES ptxemu_findings)
target_compile_options(test_finding_log PRIVATE -g) # it looks up its own lines
