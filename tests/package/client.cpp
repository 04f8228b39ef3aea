// The headers are C++ too, without the macros that fill structs.
#include <chipd/chipd.h>
#include <chipd/orchestration.h>

#include <iostream>
#include <vector>

int main() {
    chipd_connect_options options{};
    options.size = sizeof options;
    options.start_private = CHIPD_PRIVATE_IF_NEEDED;
    chipd_kernel_spec spec{};
    spec.size = sizeof spec;
    spec.binary = "kernel void k(global int *x) { x[get_global_id(0)] *= 3; }";
    std::vector<int> x{1, 2, 3};
    const int64_t count = 3;
    chipd_tensor tensor{};
    tensor.size = sizeof tensor;
    tensor.data = x.data();
    tensor.dtype = CHIPD_I32;
    tensor.rank = 1;
    tensor.shape = &count;

    chipd_worker *worker;
    chipd_callable *kernel;
    chipd_args *args;
    if (chipd_connect(&options, &worker) || chipd_kernel_create(&spec, &kernel) ||
        chipd_args_create(&args) || chipd_args_tensor(args, "x", CHIPD_INOUT, &tensor) ||
        chipd_run(worker, kernel, args, nullptr)) {
        std::cerr << chipd_error() << '\n';
        return 1;
    }
    std::cout << x[0] << ' ' << x[1] << ' ' << x[2] << '\n';
    chipd_args_destroy(args);
    chipd_callable_destroy(kernel);
    chipd_disconnect(worker);
}
