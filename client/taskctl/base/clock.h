/* The clock for timings and deadlines. */
#pragma once

/* seconds_now() reads CLOCK_MONOTONIC. Any thread may call it. */
double seconds_now(void);
