// Device pointers. Asking the CUDA driver about every buffer takes time, so the
// library starts to only once the program has loaded the driver itself.
#include <link.h>

#pragma GCC visibility push(hidden)
// The link that follows the last object known not to be the driver. It is not
// null while there may be something to look at.
extern struct link_map **gompi_unseen_object;
void gompi_look_for_cuda(void);
#pragma GCC visibility pop

static inline void notice_cuda(void) {
    struct link_map **link = __atomic_load_n(&gompi_unseen_object, __ATOMIC_ACQUIRE);
    if (__builtin_expect(__atomic_load_n(link, __ATOMIC_RELAXED) != 0, 0))
        gompi_look_for_cuda();
}
