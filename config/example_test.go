package config_test

import (
	"fmt"
	"time"

	"example.com/millrace/config"
)

func ExampleBind() {
	var (
		host    string
		port    int
		timeout time.Duration
	)
	warnings, err := config.Bind(
		config.Properties{"Hostname": "collector # in the next rack", "port": "http", "timout": "500"},
		[]config.Key{
			config.String(&host, "hostname", "Host of the next agent.").Word().Required(),
			config.Port(&port, "port", "Port of its Avro source.").Required(),
			config.Duration(&timeout, "timeout", "Longest wait for a response.").Default(20 * time.Second),
		})
	fmt.Println(host, timeout)
	fmt.Println(warnings)
	fmt.Println(err)
	// Output:
	// collector 20s
	// [timout: unknown key, ignored; did you mean timeout?]
	// config: port = "http": want a port from 1 to 65535
}
