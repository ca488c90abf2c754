/* Open MPI's mpirun and its daemons wait for each other before they exit. When the network between
 * them is cut, that outlasts their ranks until TCP gives up, some 15 minutes later. */
#ifndef COMM_LINGER_H
#define COMM_LINGER_H

/* For a rank that gives up on a stalled job of several hosts. Leaves a process behind, which kills
 * this host's mpirun or daemon if that is still there 5 seconds later, and goes as soon as it does.
 * Does nothing under other launchers, or if built or run on Linux before 5.3. Any thread may call
 * it. */
void linger_prevent(void);

#endif
