cmake_minimum_required(VERSION 3.20)
project(nfsordma VERSION 0.1.0 LANGUAGES CXX)

option(NFSORDMA_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(NFSORDMA_WERROR "Treat warnings as errors" OFF)
option(NFSORDMA_TESTS "Build the tests, which need GoogleTest" OFF)
option(NFSORDMA_MERGE "Build src/ as one library: the quickest whole build, and the slowest after a small change" OFF)

# Library headers take longer to compile than our files do, so many files are compiled at once.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12 CACHE STRING "")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Designated initialisers leave members at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wconversion -Wno-missing-field-initializers -fstack-protector-strong
  -fno-semantic-interposition)
if(NFSORDMA_WERROR)
  add_compile_options(-Werror)
endif()
if(NFSORDMA_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

include(GNUInstallDirs)
find_package(Threads REQUIRED)
find_package(Boost 1.66 REQUIRED COMPONENTS program_options)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(rdma REQUIRED IMPORTED_TARGET libibverbs librdmacm)
pkg_check_modules(uring REQUIRED IMPORTED_TARGET liburing>=2.3)
pkg_check_modules(libnfs REQUIRED IMPORTED_TARGET libnfs)
pkg_check_modules(mnl REQUIRED IMPORTED_TARGET libmnl)
pkg_check_modules(libmount REQUIRED IMPORTED_TARGET mount)
find_library(aio_library aio REQUIRED)

# Everything that `cmake --install` installs.
add_custom_target(product)

set(engine_file nfsordma-fio.so)
set(engine_folder ${CMAKE_INSTALL_LIBDIR}/nfsordma)
add_subdirectory(fio-engine)
add_subdirectory(src)
if(NFSORDMA_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
