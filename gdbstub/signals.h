/* Signals as the remote protocol numbers them. */
#ifndef GDBSTUB_SIGNALS_H
#define GDBSTUB_SIGNALS_H

enum gdb_signal {
    GDB_NONE,
    GDB_INT = 2,
    GDB_ILL = 4,
    GDB_TRAP = 5,
    GDB_ABRT = 6,
    GDB_KILL = 9,
    GDB_BUS = 10,
    GDB_SEGV = 11,
    GDB_TSTP = 18,
};

#endif
