#include "daemon/executor/staging/launch.h"

#include "core/base/error.h"
#include "daemon/executor/device/context.h"

chipd_status launch_enqueue(const struct encoder *encoder, const struct launch_command *launch,
                            const struct launch_label *label, struct fence **done) {
    assert(!launch_is_empty(launch->shape));
    assert(!launch->by_address || launch->kernel->takes_addresses);
    TRY(encoder_add(encoder, &(struct device_command){DEVICE_LAUNCH, .launch = *launch}, done));
    if (label->profile)
        profile_note(label->profile, label->stream, NAME_OF_FIRST_CHILD + (unsigned)label->kernel,
                     label->task, 0);
    journal_count(&encoder->queue->context->journal->tasks, 1);
    return CHIPD_OK;
}
