// SPDX-License-Identifier: MIT

package perfattach_test

import (
	"errors"
	"testing"

	"perfattach.invalid/perfattach/internal/testenv"
)

func TestMain(m *testing.M) { testenv.RunProfiled(m) }

var check = testenv.Check

func must[T any](result T, err error) T { return testenv.Must(result, err) }

func errorOf[T any](_ T, err error) error { return err }

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func wantError(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("got the error %v, want %v", err, target)
		}
	}
}
