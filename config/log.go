package config

import (
	"cmp"
	"fmt"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/spillway-go/spillway/internal/setting"
)

// Log says what is logged, to standard error.
type Log struct {
	// Level is debug, info, warn or error. The default is info.
	Level string
	// Format is console or json. The default is console.
	Format string
}

func (l *Log) table() setting.Table {
	return setting.Table{
		{Key: "log.level", Value: setting.OneOf(&l.Level, "debug", "info", "warn", "error"), Usage: "the lowest `LEVEL` to log: debug, info, warn or error (default info)"},
		{Key: "log.format", Value: setting.OneOf(&l.Format, "console", "json"), Usage: "`FORMAT` of the log on standard error: console or json (default console)"},
	}
}

func (l Log) open() (*zap.Logger, error) {
	level, err := zap.ParseAtomicLevel(cmp.Or(l.Level, "info"))
	if err != nil {
		return nil, fmt.Errorf("log.level: %w", err)
	}
	config := zap.NewProductionConfig()
	config.Level = level
	config.Encoding = cmp.Or(l.Format, "console")
	config.DisableCaller = true
	config.DisableStacktrace = true
	config.EncoderConfig.EncodeTime = zapcore.ISO8601TimeEncoder
	logger, err := config.Build()
	if err != nil {
		return nil, fmt.Errorf("log.format: %w", err)
	}
	return logger, nil
}
