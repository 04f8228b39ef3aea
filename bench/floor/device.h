/* The floors that need a driver.
 *
 * Each function does its work once, checks the result, and returns the seconds that the work took.
 * Where there are many runs or launches, those are the seconds of one. */
#pragma once

/* device_first_result() opens the device and does one small run. It times nothing. */
void device_first_result(void);
/* device_small() writes a small input, launches a kernel and reads the output. */
double device_small(void);
/* device_mapped() launches a kernel on mapped host memory. It needs CUDA. */
double device_mapped(void);
/* device_crowd() does small runs for CROWD_SECONDS, while other processes do the same. */
double device_crowd(void);
/* device_pipelined() enqueues many small runs, and waits only for the last. */
double device_pipelined(void);
/* device_pinned() moves a large pinned buffer to the device, through a kernel, and back. */
double device_pinned(void);
/* device_duplex() moves large pinned buffers in both directions at once. */
double device_duplex(void);
/* device_long_chain() launches LONG_CHAIN tiny kernels, each after the one before. */
double device_long_chain(void);
/* device_short_chain() launches SHORT_CHAIN tiny kernels, each after the one before. */
double device_short_chain(void);
/* device_graph() launches the short chain as one CUDA graph. */
double device_graph(void);
