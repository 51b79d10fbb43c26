/* SPDX-License-Identifier: MIT */
/* The one header that a test includes. */
#ifndef TESTS_SUPPORT_SUPPORT_H
#define TESTS_SUPPORT_SUPPORT_H

#include "harness.h"
#include "intercept.h"
#include "machine.h"
#include "programs.h"
#include "require.h"
#include "sets.h"
#include "targets.h"
#include "workloads.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#endif
