find_package(GTest REQUIRED)

add_library(support STATIC support/allocations.cpp support/manual.cpp support/support.cpp)
target_include_directories(support PUBLIC .)
target_link_libraries(support PUBLIC base GTest::gmock GTest::gtest_main)
target_compile_definitions(support PUBLIC
  NFSORDMA_SOURCE_DIR="${PROJECT_SOURCE_DIR}" NFSORDMA_BINARY_DIR="${PROJECT_BINARY_DIR}")

file(GLOB unit_sources CONFIGURE_DEPENDS */*_test.cpp)
list(FILTER unit_sources EXCLUDE REGEX "/tests/lab/")
# Their functions take the place of those of libibverbs and librdmacm.
file(GLOB fake_verbs_sources CONFIGURE_DEPENDS support/fake_verbs/*.cpp)
add_executable(unit_tests ${unit_sources} fuzz/text_targets.cpp fuzz/wire_targets.cpp nfs/scripted_server.cpp
  rpc/rdma_server.cpp support/fake_host.cpp ${fake_verbs_sources})
target_link_libraries(unit_tests PRIVATE cli support)
add_dependencies(unit_tests product)
add_test(NAME unit COMMAND unit_tests)

# These need `scripts/lab up`, so ctest leaves them to scripts/test.
file(GLOB lab_sources CONFIGURE_DEPENDS lab/*.cpp)
add_executable(lab_tests ${lab_sources})
target_link_libraries(lab_tests PRIVATE config counters support)

foreach(tool nfs_copy rogue_server)
  add_executable(${tool} lab/tools/${tool}.cpp)
  target_link_libraries(${tool} PRIVATE nfs)
  add_dependencies(lab_tests ${tool})
endforeach()

file(GLOB bench_sources CONFIGURE_DEPENDS bench/*.cpp)
add_executable(bench EXCLUDE_FROM_ALL ${bench_sources} lab/lab.cpp)
target_link_libraries(bench PRIVATE stats support)

# Without `support`, whose unoptimised copies of inline functions would replace the product's.
add_executable(many_reads EXCLUDE_FROM_ALL bench/tools/many_reads.cpp nfs/scripted_server.cpp support/allocations.cpp)
target_include_directories(many_reads PRIVATE .)
target_link_libraries(many_reads PRIVATE nfs)
add_dependencies(bench many_reads)

# Nobody times the tests' own code.
target_compile_options(support PUBLIC -O0)
