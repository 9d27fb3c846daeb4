package config_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/viper"

	"github.com/spillway-go/spillway/config"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

func applicationViper(t *testing.T, text string) *viper.Viper {
	t.Helper()
	path := filepath.Join(t.TempDir(), "app.yaml")
	check.WriteFile(t, path, text)
	v := viper.New()
	v.SetConfigFile(path)
	check.Must(t, v.ReadInConfig())
	return v
}

func TestApplicationsViperIsReadAndLeftAlone(t *testing.T) {
	v := applicationViper(t, "port: 80\napp:\n  limits:\n    rules: [a.yaml]\n    etcd:\n    redis: {in_process: true}")
	v.SetDefault("app.limits.redis.timeout", time.Second)
	check.Must(t, v.BindEnv("app.limits.redis.url"))
	v.SetEnvKeyReplacer(strings.NewReplacer(".", "_"))
	v.AutomaticEnv()
	t.Setenv("APP_LIMITS_LOG_LEVEL", "error")
	t.Setenv("SPILLWAY_LOG_FORMAT", "json")
	before := v.AllSettings()

	got, err := config.FromViper(v, "app.Limits")
	check.Must(t, err)
	same(t, got, config.Settings{
		Rules: []string{filepath.Join(filepath.Dir(v.ConfigFileUsed()), "a.yaml")},
		Redis: config.Redis{InProcess: true, Timeout: time.Second},
		Log:   config.Log{Level: "error"},
	})
	if diff := cmp.Diff(before, v.AllSettings()); diff != "" {
		t.Error(diff)
	}
}

func TestMistakesInApplicationsViperAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"limit: {rules: a}":                   `no settings under the key "limits"`,
		"limits: {redis: {timout: }}":         "limits.redis.timout is not a setting; did you mean limits.redis.timeout?",
		"limits: {metrics: {}}":               "limits.metrics is not a setting",
		"limits: {redis: {url: }}":            "limits.redis.url has no value",
		"limits: {redis: hunter2}":            "limits.redis holds other settings",
		"limits: {redis: {timeout: 50}}":      "limits.redis.timeout has no unit",
		"limits: {redis: {in_process: 1}}":    "limits.redis.in_process must be true or false",
		"limits: {redis: {password: 007}}":    "limits.redis.password was not read as text",
		"limits: {rules: [1.10]}":             "limits.rules has an item that is not text",
		"limits: {etcd: {endpoints: [a, b]}}": "under limits: etcd.endpoints needs",
	} {
		_, err := config.OpenViper(t.Context(), applicationViper(t, text), "limits")
		refused(t, err, want)
	}
}
