// Package schedulers tests gompirun and gompi programs under batch systems and other
// launchers, on emulated hosts. Slurm, Grid Engine and Open MPI's mpirun are real. PBS and
// LSF are their documented variables, and stand-ins for their commands. It holds only tests.
package schedulers
