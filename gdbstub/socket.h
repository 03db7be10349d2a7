/* Sockets for the remote protocol. Each gives -1 and errno on failure. */
#ifndef GDBSTUB_SOCKET_H
#define GDBSTUB_SOCKET_H

#include <stdint.h>

/* The file is open to its owner alone. */
int socket_listen(const char *path);
/* On loopback; 0 picks a free port. */
int socket_listen_on_port(uint16_t port);
/* `flags` is 0 or SOCK_NONBLOCK. */
int socket_connect(const char *path, int flags);

#endif
