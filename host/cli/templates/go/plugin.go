// This plugin keeps a ConfigMap for each Greeting.
package main

import "windlass.dev/windlass"

// Greeting, like every type here, needs only the fields that the plugin uses.
type Greeting struct {
	windlass.Metadata `json:"metadata"`
	Spec              struct {
		Who string `json:"who"`
	} `json:"spec"`
	Status struct {
		Conditions []windlass.Condition `json:"conditions"`
	} `json:"status"`
}

// ConfigMap is the child.
type ConfigMap struct {
	windlass.Metadata `json:"metadata"`
	Data              map[string]string `json:"data"`
}

var (
	greetings  = windlass.Kind[Greeting]{APIVersion: "example.com/v1", Kind: "Greeting", Plural: "greetings"}
	configMaps = windlass.Kind[ConfigMap]{APIVersion: "v1", Kind: "ConfigMap", Plural: "configmaps"}
)

// Greeter is the plugin. Its fields are the settings in plugin.yaml.
type Greeter struct {
	Salutation string `json:"salutation"`
}

// Manifest says what the plugin uses.
func (*Greeter) Manifest() (windlass.Manifest, error) {
	return windlass.Manifest{
		Name:    "{{name}}",
		Version: "0.1.0",
		Primary: greetings.Use(windlass.Status),
		Uses:    []windlass.Use{configMaps.Use(windlass.Own)},
	}, nil
}

// Reconcile says what should exist. The host works out what to write, and retries what fails.
func (g *Greeter) Reconcile(cx *windlass.Context, greeting *Greeting) error {
	configMaps.Apply(cx, &ConfigMap{
		Metadata: cx.Child(greeting.Name),
		Data:     map[string]string{"message": g.Salutation + ", " + greeting.Spec.Who + "!"},
	})

	ready := windlass.Condition{Type: "Ready", Status: "True", Reason: "Greeted"}
	cx.SetCondition(&greeting.Status.Conditions, ready)
	cx.SetStatus(greeting.Status)
	return nil
}

func init() { windlass.Export(&Greeter{Salutation: "Hello"}) }

// The host never calls main.
func main() {}
