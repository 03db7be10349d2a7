#include "gdbstub/socket.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static int keep_if(int file, bool usable)
{
    if (usable)
        return file;
    const int error = errno;
    close(file);
    errno = error;
    return -1;
}

static bool address_of(const char *path, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address->sun_path) {
        errno = ENAMETOOLONG;
        return false;
    }
    memcpy(address->sun_path, path, strlen(path));
    return true;
}

static bool listens_at(int file, const void *address, socklen_t size)
{
    return file >= 0 && bind(file, address, size) == 0 && listen(file, SOMAXCONN) == 0;
}

int socket_listen(const char *path)
{
    struct sockaddr_un address;
    const int file = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    fchmod(file, S_IRUSR | S_IWUSR); /* bind gives the new file this mode, so it is never open to others */
    return keep_if(file, address_of(path, &address) && listens_at(file, &address, sizeof address));
}

int socket_listen_on_port(uint16_t port)
{
    const struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const int file = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), on = 1;
    setsockopt(file, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(file, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    return keep_if(file, listens_at(file, &address, sizeof address));
}

int socket_connect(const char *path, int flags)
{
    struct sockaddr_un address;
    const int file = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
    return keep_if(file, address_of(path, &address) &&
                             connect(file, (const struct sockaddr *)&address, sizeof address) == 0);
}
