/* Sending a job's requests. These functions need the queue's lock, and never block.
 *
 * Each returns CHIPD_PENDING if it has run out of room. It has then noted how far it came in the
 * job's progress, and goes on from there when it is called again. Any other failure means that the
 * connection is of no more use. */
#pragma once

#include "client/lib/job/queue.h"

/* job_send_creates() asks for the job's temporary device buffers. */
chipd_status job_send_creates(chipd_job *job);

/* job_send_chunks() sends the uploads or downloads of the job's present state. It sends no more
 * once the job has failed. */
chipd_status job_send_chunks(chipd_job *job);

/* job_send_main() sends the job's main request, with its inline inputs. */
chipd_status job_send_main(chipd_job *job);

/* job_send_frees() frees the job's temporary device buffers. The job does not wait for the replies.
 */
chipd_status job_send_frees(chipd_job *job);

/* job_chunk_bytes() returns how many bytes the job moves in chunks in its present state, which is
 * JOB_UPLOADING or JOB_DOWNLOADING. */
uint64_t job_chunk_bytes(const chipd_job *job);
