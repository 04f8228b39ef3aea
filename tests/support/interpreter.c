/* An orchestration that carries out the random programs of test_programs.py, which describes their
 * words. Its children are stir() and sprinkle(). */
#include <chipd/orchestration.h>

#include <stdlib.h>

#define MAX_TENSORS 64
#define MAX_ELEMENTS 4096

enum {
    END,
    STIR,
    SPRINKLE,
    COPY,
    FILL,
    READ_ONE,
    READ_ALL,
    WRITE_ONE,
    WRITE_ALL,
    BEGIN,
    ALLOC,
    CLOSE
};
enum {
    DONE,
    SLICE,
    TRANSPOSE,
    RESHAPE
};

struct machine {
    chipd_orch *orch;
    const int64_t *word;
    chipd_orch_tensor tensors[MAX_TENSORS];
    uint32_t salt; /* of all that has been read */
};

static int64_t next(struct machine *m) {
    return *m->word++;
}

static chipd_orch_tensor next_view(struct machine *m) {
    chipd_orch_tensor view = m->tensors[next(m)];
    for (int64_t step; (step = next(m)) != DONE;) {
        uint32_t count = (uint32_t)next(m), axes[CHIPD_MAX_RANK];
        chipd_orch_range ranges[CHIPD_MAX_RANK];
        const int64_t *words = m->word;
        m->word += step == SLICE ? 3 * count : count;
        for (size_t i = 0; i < count; i++) {
            axes[i] = (uint32_t)words[i];
            if (step == SLICE)
                ranges[i] = chipd_every(words[3 * i], words[3 * i + 1], words[3 * i + 2]);
        }
        view = step == SLICE       ? chipd_orch_slice(m->orch, &view, ranges, count)
               : step == TRANSPOSE ? chipd_orch_transpose(m->orch, &view, axes)
                                   : chipd_orch_reshape(m->orch, &view, count, words);
    }
    return view;
}

static void launch(struct machine *m, int64_t op, const chipd_orch_tensor *to) {
    chipd_orch_tensor a = next_view(m), b = next_view(m);
    CHIPD_SUBMIT(m->orch, op == SPRINKLE, &(chipd_launch){CHIPD_GRID(1)},
                 op == STIR ? chipd_inout(to) : chipd_out(to), chipd_in(&a), chipd_in(&b),
                 chipd_int(to->count), chipd_int(a.count), chipd_int(b.count), chipd_word(m->salt));
}

static void act_on_view(struct machine *m, int64_t op) {
    chipd_orch_tensor view = next_view(m), from;
    uint32_t values[MAX_ELEMENTS];
    switch (op) {
    case COPY:
        from = next_view(m);
        chipd_orch_copy(m->orch, &view, &from);
        break;
    case FILL:
        chipd_orch_fill(m->orch, &view, chipd_int(m->salt));
        break;
    case READ_ONE:
        m->salt += (uint32_t)chipd_orch_read_int(m->orch, &view, next(m));
        break;
    case READ_ALL:
        chipd_orch_read(m->orch, &view, CHIPD_U32, values, view.count);
        for (uint32_t i = 0; i < view.count; i++)
            m->salt += (i + 1) * values[i];
        break;
    case WRITE_ONE:
        chipd_orch_write_at(m->orch, &view, next(m), chipd_int(m->salt));
        break;
    case WRITE_ALL:
        for (uint32_t i = 0; i < view.count; i++)
            values[i] = m->salt + i;
        chipd_orch_write(m->orch, &view, CHIPD_U32, values, view.count);
        break;
    default:
        launch(m, op, &view);
    }
    m->salt++;
}

CHIPD_SIGNATURE(run, "in program: i64[_], in source: u32, inout x: u32, inout y: u32");

int run(chipd_orch *orch) {
    chipd_orch_tensor program = chipd_orch_tensor_at(orch, 0);
    int64_t *words = calloc(program.count + 1, sizeof *words);
    if (!words)
        return 1;
    struct machine m = {orch, words};
    chipd_orch_read(orch, &program, CHIPD_I64, words, program.count);
    for (size_t i = 0; i < 3; i++)
        m.tensors[i] = chipd_orch_tensor_at(orch, i + 1);
    for (int64_t op; (op = next(&m)) != END && !orch->status;) {
        if (op == ALLOC) {
            m.tensors[m.word[0]] = chipd_orch_alloc(orch, CHIPD_U32, 2, m.word + 1, 0);
            m.word += 3;
        } else if (op == BEGIN || op == CLOSE) {
            (op == BEGIN ? chipd_orch_scope_begin : chipd_orch_scope_end)(orch);
        } else {
            act_on_view(&m, op);
        }
    }
    free(words);
    return 0;
}
