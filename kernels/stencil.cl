/* One step of heat flow on a grid of H rows of W: each point moves towards its four neighbours. Past
 * an edge, the neighbour is the point itself.
 *
 *     taskctl submit kernels/stencil.cl --signature 'in u: f32[H,W], out next: f32[H,W]' \
 *         --in 'u=[[0,0,0],[0,8,0],[0,0,0]]' --set rate=0.25 --out next \
 *         --expect 'next=[[0,2,0],[2,0,2],[0,2,0]]' */
kernel void stencil(global const float *u, long H, long W, float rate, global float *next) {
    long at = get_global_id(0), row = at / W, column = at % W;
    float around = u[row > 0 ? at - W : at] + u[row < H - 1 ? at + W : at] +
                   u[column > 0 ? at - 1 : at] + u[column < W - 1 ? at + 1 : at];
    next[at] = u[at] + rate * (around - 4 * u[at]);
}
