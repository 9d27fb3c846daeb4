package e2e

import (
	"testing"

	"github.com/spillway-go/spillway/e2e/internal/etcdtest"
)

func TestMain(m *testing.M) { etcdtest.Main(m) }
