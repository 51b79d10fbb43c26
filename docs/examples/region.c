// SPDX-License-Identifier: MIT
// cc region.c $(pkg-config --cflags --libs perfattach)
#include <perfattach/perfattach.h>

#include <stdio.h>

static volatile char pages[3][100][4096];

static void handle(int request) {
    for (int i = 0; i < 100; i++) {
        pages[request][i][0] = 1;
    }
}

int main(void) {
    struct perfattach_metrics *metrics = NULL;
    struct perfattach_measurer *measurer = NULL;
    struct perfattach_metrics_info info;
    struct perfattach_error error;
    int status = 1;

    if (perfattach_metrics_open("faults-per-ms=page-faults * 1e6 / task-clock", &metrics, &error) <
            0 ||
        perfattach_metrics_get_info(metrics, &info, sizeof info, &error) < 0 ||
        perfattach_measurer_open(info.events, NULL, &measurer, &error) < 0) {
        goto done;
    }
    for (int request = 0; request < 3; request++) {
        struct perf_set_count counts[2] = {0};
        struct perfattach_metric_value value;
        if (perfattach_measurer_begin(measurer, counts, 2, sizeof counts[0], &error) < 0) {
            goto done;
        }
        handle(request);
        if (perfattach_measurer_end(measurer, counts, 2, sizeof counts[0], &error) < 0 ||
            perfattach_metrics_compute(metrics, counts, 2, sizeof counts[0], 0, &value, 1,
                                       sizeof value, &error) < 0) {
            goto done;
        }
        printf("request %d: %.0f page faults per ms\n", request, value.value);
    }
    status = 0;

done:
    if (status != 0) {
        (void)fprintf(stderr, "%s\n", error.message);
    }
    perfattach_measurer_close(measurer);
    perfattach_metrics_close(metrics);
    return status;
}
