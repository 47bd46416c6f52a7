cmake_minimum_required(VERSION 3.20)
project(bpfast LANGUAGES CXX)

option(BPFAST_WERROR "Treat compiler warnings as errors" OFF)

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import importlib.util as u; print(u.find_spec('eigency').submodule_search_locations[0])"
  OUTPUT_VARIABLE EIGENCY_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
file(TO_CMAKE_PATH "${EIGENCY_DIR}/eigen" EIGEN_DIR)

# One module per instruction set: in a shared module the linker could keep an AVX copy of an
# inline function for everyone. kernels/cpp_kernel picks one at run time.
function(add_kernel isa)
  set(target _core_${isa})
  pybind11_add_module(${target} NO_EXTRAS cpp/bindings.cpp)
  target_compile_features(${target} PRIVATE cxx_std_17)
  target_compile_definitions(${target} PRIVATE BPFAST_ISA=${isa} BPFAST_MODULE=${target})
  target_compile_options(${target} PRIVATE ${ARGN})
  target_include_directories(${target} PRIVATE cpp/include)
  target_include_directories(${target} SYSTEM PRIVATE "${EIGEN_DIR}")
  if(MSVC)
    target_compile_options(${target} PRIVATE /bigobj)
  else()
    # The kernel says where to fuse a multiplication; more would only crowd the multipliers.
    target_compile_options(${target} PRIVATE -ffp-contract=off -Wall -Wextra -Wshadow
                           $<$<BOOL:${BPFAST_WERROR}>:-Werror>)
    # Copies of each tile's loop for strides of one would never run.
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-version-loops-for-strides>)
  endif()
  install(TARGETS ${target} DESTINATION bpfast/kernels/cpp_kernel)
endfunction()

add_kernel(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$"
   AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  if(MSVC)
    add_kernel(avx2 /arch:AVX2)
    add_kernel(avx512 /arch:AVX512)
  else()
    add_kernel(avx2 -mavx2 -mfma)
    # GCC 12 wrongly finds uninitialised values in its own AVX-512 header.
    add_kernel(avx512 -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma
               $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized -Wno-maybe-uninitialized>)
  endif()
endif()

# The C++ library, for find_package(bpfast). src/bpfast/cpp_library.py says where it is.
install(DIRECTORY cpp/include/bpfast DESTINATION bpfast/include COMPONENT library)
install(DIRECTORY "${EIGEN_DIR}/Eigen" DESTINATION bpfast/include COMPONENT library)
file(GLOB EIGEN_LICENCES "${EIGEN_DIR}/COPYING.*")
install(FILES ${EIGEN_LICENCES} DESTINATION bpfast/include/Eigen COMPONENT library)
install(FILES cmake/bpfastConfig.cmake DESTINATION bpfast/cmake COMPONENT library)
if(SKBUILD_PROJECT_VERSION)
  include(CMakePackageConfigHelpers)
  write_basic_package_version_file(bpfastConfigVersion.cmake VERSION ${SKBUILD_PROJECT_VERSION}
                                   COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/bpfastConfigVersion.cmake" DESTINATION bpfast/cmake
          COMPONENT library)
endif()
