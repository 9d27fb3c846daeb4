package config_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/spillway-go/spillway/config"
)

// The settings file says "rules: rules.yaml", which is a path from the folder of that file.
func ExampleOpen() {
	flags := pflag.NewFlagSet("shop", pflag.ExitOnError)
	flags.AddFlagSet(config.Flags())
	args := []string{"--config", "testdata/shop/spillway.yaml"} // in a program, os.Args[1:]
	if err := flags.Parse(args); err != nil {
		log.Fatal(err)
	}

	guard, err := config.Open(context.Background(), flags)
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()

	for _, rule := range guard.Rules() {
		fmt.Println(rule.Name)
	}
	// Output:
	// checkout: qps 20
	// payments: error_ratio 50%
}

// The settings are a section of the application's own configuration.
func ExampleOpenViper() {
	v := viper.New()
	v.SetConfigType("yaml")
	err := v.ReadConfig(strings.NewReader(`
port: 8080
spillway:
  rules: testdata/shop/rules.yaml
  log: {level: warn}
`))
	if err != nil {
		log.Fatal(err)
	}

	guard, err := config.OpenViper(context.Background(), v, "spillway")
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()
	fmt.Println(len(guard.Rules()), "rules")
	// Output: 2 rules
}

// A replica of a fleet takes its rules from etcd, shares its rates through Redis, and serves the
// dashboard to its own machine.
func ExampleSettings_Open() {
	settings := config.Settings{
		Etcd:  config.Etcd{Endpoints: []string{"localhost:2379"}, Prefix: "/spillway/shop"},
		Redis: config.Redis{URL: config.NewSecret(os.Getenv("REDIS_URL")), Prefix: "shop"},
		Admin: config.Admin{Listen: "localhost:7070"},
	}
	guard, err := settings.Open(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()
	fmt.Println("the dashboard is at", guard.AdminURL())
}

func ExampleSecret() {
	password := config.NewSecret("swordfish")
	fmt.Println(password, password.Reveal())
	// Output: [hidden] swordfish
}
