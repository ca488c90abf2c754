# These test launchers, scripts and whole jobs, which the sanitizers would only slow down.
if(TRAINER_SANITIZE)
  return()
endif()

foreach(name launch soak)
  add_python_test(cluster_${name} tests/cluster/test_${name}.py -m "not cuda")
endforeach()
foreach(name sbatch_script slurm two_hosts)
  add_python_test(cluster_${name} tests/cluster/test_${name}.py)
endforeach()
add_python_test(simulated_cluster tests/cluster/test_launch.py tests/cluster/test_soak.py -m cuda)
