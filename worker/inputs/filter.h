#pragma once

#include <sys/socket.h>

namespace muster {

// From now on, each of ObservedCalls() by this process or a descendant waits until it has been read
// from the descriptor that this gives, and answered. On failure it gives -1 and sets errno.
int InstallFilter();

// As sendmsg, but it never waits for such an answer. It is how that descriptor gets out.
ssize_t SendUnobserved(int socket, const msghdr& message);

}  // namespace muster
