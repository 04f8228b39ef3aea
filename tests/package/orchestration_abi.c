/* Shows libabigail the types that an orchestration and the worker share. */
#include <chipd/orchestration.h>

int run(chipd_orch *orch);

int run(chipd_orch *orch) {
    return orch->status;
}
