/* A brute-force kNN classifier that speaks the conformance kit's line protocol.
 *
 *     cc -O2 -o knn knn.c -lm
 *     verified-knn conform --exec ./knn --allow-rounding float64
 *
 * To test your own library, keep main() and call the library from answer().
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef double real;

enum metric { EUCLIDEAN, MANHATTAN, CHEBYSHEV, OTHER };

struct neighbor {
    real score;
    int row;
};

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) {
        perror("knn");
        exit(1);
    }
    return memory;
}

/* The distance, or for the Euclidean metric its square. */
static real score(enum metric metric, const real *x, const real *q, int columns) {
    real total = 0;
    for (int j = 0; j < columns; j++) {
        real gap = fabs(x[j] - q[j]);
        if (metric == EUCLIDEAN) total += gap * gap;
        else if (metric == MANHATTAN) total += gap;
        else if (gap > total) total = gap;
    }
    return total;
}

/* Fill `best` with the K nearest rows, nearest first, by insertion. */
static void search(enum metric metric, const real *X, int rows, int columns, const real *q, int K,
                   struct neighbor *best) {
    int found = 0;
    for (int row = 0; row < rows; row++) {
        struct neighbor next = {score(metric, X + (size_t)row * columns, q, columns), row};
        if (found == K && next.score >= best[K - 1].score) continue;
        int place = found < K ? found++ : K - 1;
        for (; place > 0 && next.score < best[place - 1].score; place--)
            best[place] = best[place - 1];
        best[place] = next;
    }
}

/* The label with strictly the most votes, or -1 for a tie. */
static int vote(const struct neighbor *best, int K, const int *y, int classes) {
    int *votes = allocate(classes, sizeof *votes);
    for (int i = 0; i < K; i++) votes[y[best[i].row]]++;
    int winner = -1, most = 0;
    for (int label = 0; label < classes; label++) {
        if (votes[label] > most) winner = label, most = votes[label];
        else if (votes[label] == most) winner = -1;
    }
    free(votes);
    return winner;
}

/* Print the line for one query. */
static void answer(enum metric metric, const real *X, const int *y, int rows, int columns,
                   int classes, const real *q, int K) {
    struct neighbor *best = allocate(K, sizeof *best);
    search(metric, X, rows, columns, q, K, best);
    printf("neighbors");
    for (int i = 0; i < K; i++) printf(" %d", best[i].row);
    int winner = vote(best, K, y, classes);
    if (winner < 0) printf(" label tie\n");
    else printf(" label %d\n", winner);
    free(best);
}

static double read_number(void) {
    double value;
    if (scanf("%lf", &value) != 1) {
        fprintf(stderr, "knn: a number is missing\n");
        exit(1);
    }
    return value;
}

int main(void) {
    char name[16];
    int rows, columns, queries, K;
    while (scanf(" case %15s %*s %d %d %d %d", name, &rows, &columns, &queries, &K) == 5) {
        enum metric metric = !strcmp(name, "euclidean")   ? EUCLIDEAN
                             : !strcmp(name, "manhattan") ? MANHATTAN
                             : !strcmp(name, "chebyshev") ? CHEBYSHEV
                                                          : OTHER;
        real *X = allocate((size_t)rows * columns, sizeof *X);
        real *Q = allocate((size_t)queries * columns, sizeof *Q);
        int *y = allocate(rows, sizeof *y), classes = 0;
        for (int row = 0; row < rows; row++) {
            y[row] = (int)read_number();
            if (y[row] >= classes) classes = y[row] + 1;
            for (int j = 0; j < columns; j++) X[(size_t)row * columns + j] = read_number();
        }
        for (int i = 0; i < queries * columns; i++) Q[i] = read_number();

        if (metric == OTHER) {
            puts("decline");
        } else {
            for (int i = 0; i < queries; i++)
                answer(metric, X, y, rows, columns, classes, Q + i * columns, K);
            puts("end");
        }
        fflush(stdout); /* the kit waits for the answer before it sends the next case */
        free(X);
        free(Q);
        free(y);
    }
    return 0;
}
