# Oldest first: `ptxemu gpus` and `ptxemu limits --gpu all` keep this order.
set(cards c1060 gtx480 gtx580 k80 m60 p100 gtx1080 tx2 v100 t4 rtx2080ti a100 rtx3060 rtx3090 a40 orin
  rtx4090 l4 l40s h100 h100nvl b200 b300 rtx5090)
set(architectures since-kepler since-pascal since-ampere
  sm_13 sm_20 sm_37 sm_52 sm_60 sm_61 sm_62 sm_70 sm_75 sm_80 sm_86 sm_87 sm_89 sm_90 sm_100 sm_103 sm_120)

foreach(folder cards architectures)
  list(TRANSFORM ${folder} REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/\\0.gpu" OUTPUT_VARIABLE files)
  add_custom_command(OUTPUT builtin_${folder}.c
    COMMAND ${CMAKE_COMMAND} -DNAME=builtin_${folder} "-DFILES=${files}" -DOUTPUT=builtin_${folder}.c
      -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
    DEPENDS ${files} embed.cmake
    VERBATIM)
endforeach()

add_library(ptxemu_models STATIC
  cluster.c figures.c identity.c kernel.c launch.c model.c model_file.c nearest_card.c occupancy.c settings.c spelling.c target.c verdict.c
  ${CMAKE_CURRENT_BINARY_DIR}/builtin_cards.c ${CMAKE_CURRENT_BINARY_DIR}/builtin_architectures.c)
target_link_libraries(ptxemu_models PUBLIC ptxemu_base ptxemu_parser)
