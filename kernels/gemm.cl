/* c = alpha * a @ b + beta * c, for any sizes, in square tiles that a group shares in local memory.
 * The grid is N by M, each rounded up to a multiple of TILE.
 *
 *     taskctl submit kernels/gemm.cl --signature 'in a: f32[M,K], in b: f32[K,N], out c: f32[M,N]' \
 *         --in 'a=[[1,2],[3,4]]' --in 'b=[[5,6],[7,8]]' --out c --set alpha=1 --set beta=0 \
 *         --grid 16,16 --sweep TILE=4,8,16 --expect 'c=[[19,22],[43,50]]' */
#ifndef TILE
#define TILE 16
#endif

__attribute__((reqd_work_group_size(TILE, TILE, 1)))
kernel void gemm(int M, int N, int K, float alpha, global const float *a, global const float *b,
                 float beta, global float *c) {
    local float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = get_local_id(0), y = get_local_id(1);
    long column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (long start = 0; start < K; start += TILE) {
        a_tile[y][x] = row < M && start + x < K ? a[row * K + start + x] : 0;
        b_tile[y][x] = column < N && start + y < K ? b[(start + y) * N + column] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++)
            sum += a_tile[y][k] * b_tile[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < M && column < N)
        c[row * N + column] = alpha * sum + (beta != 0 ? beta * c[row * N + column] : 0);
}
