/* A recording is a zip archive with these members, and one for the elements of each tensor.
 * docs/reference/formats.md describes their content. */
#pragma once

#define RECORDING_VERSION 1
#define RUN_MEMBER "run.json"
#define CALLABLE_MEMBER "callable.call"
/* This member is absent if the recorded run failed. */
#define RESULTS_MEMBER "results.json"
