package main

// The greeting `wide`: what contract 1.1.0 added. See ../README.md.

import (
	"encoding/hex"
	"maps"

	"windlass.dev/windlass"
)

type object struct {
	windlass.Metadata `json:"metadata"`
	Spec              fields `json:"spec,omitempty"`
	Status            fields `json:"status,omitempty"`
	StringData        fields `json:"stringData,omitempty"`
}

var (
	accounts    = windlass.Kind[object]{APIVersion: "v1", Kind: "ServiceAccount", Plural: "serviceaccounts"}
	secrets     = windlass.Kind[object]{APIVersion: "v1", Kind: "Secret", Plural: "secrets"}
	pods        = windlass.Kind[object]{APIVersion: "v1", Kind: "Pod", Plural: "pods"}
	deployments = windlass.Kind[object]{APIVersion: "apps/v1", Kind: "Deployment", Plural: "deployments"}
	extras      = windlass.Kind[object]{APIVersion: "extras.example.com/v1", Kind: "Extra", Plural: "extras"}
	requests    = windlass.Kind[object]{
		APIVersion: "certificates.k8s.io/v1", Kind: "CertificateSigningRequest", Plural: "certificatesigningrequests", ClusterScoped: true,
	}
)

func wide() windlass.Manifest {
	probe := probes.Use(windlass.Status)
	probe.Finalizer = "example.com/probe"
	account := accounts.Use()
	account.Selector, account.Fields = "probe=yes", []string{}
	configMap := configMaps.Use(windlass.Own)
	configMap.Tracked, configMap.OnImmutable = true, windlass.Recreate
	secret := secrets.Use(windlass.Own)
	secret.Retain = true
	pod := pods.Use(windlass.Read)
	pod.Subresources = []windlass.Subresource{windlass.SubresourceStatus, windlass.SubresourceEviction}
	pod.Indexes = map[string][]string{"node": {"spec.nodeName"}}
	pod.Fields, pod.FieldSelector = []string{"spec.nodeName"}, "status.phase!=Failed"
	deployment := deployments.Use(windlass.Read, windlass.Own)
	deployment.Subresources = []windlass.Subresource{windlass.SubresourceScale}
	request := requests.Use(windlass.Read)
	request.CrossNamespace, request.Subresources = true, []windlass.Subresource{windlass.SubresourceApproval}
	extra := extras.Use(windlass.Read)
	extra.Optional = true
	return windlass.Manifest{
		Name:               "conformance",
		Version:            "1.0.0",
		Primaries:          []windlass.Use{probe, account},
		InheritsFinalizers: []string{"example.com/earlier"},
		Uses:               []windlass.Use{configMap, secret, pod, deployment, request, extra},
	}
}

func countAccount(cx *windlass.Context, _ *object) error {
	cx.Gauge("accounts", 1, nil)
	return nil
}

func index(cx *windlass.Context, node string) fields {
	here, found := windlass.Query{Namespace: cx.Namespace()}, []string{}
	for _, pod := range must(pods.FindBy(cx, "node", node, here)) {
		found = append(found, pod.Name)
	}
	count := pods.CountBy(cx, "node", node, here)
	cx.Gauge("pods", float64(count), map[string]string{"node": node})
	return fields{"found": found, "count": count}
}

func served(cx *windlass.Context) fields {
	if !extras.IsServed(cx) {
		return fields{"served": false, "count": 0}
	}
	return fields{"served": true, "count": extras.Count(cx, windlass.Query{Namespace: cx.Namespace()})}
}

func track(cx *windlass.Context, p *probe) fields {
	for _, namespace := range p.Spec.Names {
		metadata := windlass.Metadata{Namespace: namespace, Name: "copy"}
		configMaps.Apply(cx, &configMap{metadata, map[string]string{"from": p.Name}})
	}
	cx.Prune()
	owned := []string{}
	for _, child := range must(configMaps.Owned(cx)) {
		owned = append(owned, child.Namespace+"/"+child.Name)
	}
	return fields{"owned": owned}
}

func ordered(cx *windlass.Context) fields {
	labels, pod := fields{"app": "first"}, fields{"containers": []fields{{"name": "app", "image": "app:1"}}}
	template := fields{"metadata": fields{"labels": labels}, "spec": pod}
	spec := fields{"replicas": 1, "selector": fields{"matchLabels": labels}, "template": template}
	pending := cx.ApplyInOrder(
		deployments.Child(&object{Metadata: cx.Child("first"), Spec: spec}),
		configMaps.Child(&configMap{cx.Child("second"), map[string]string{"a": "b"}}),
	)
	cx.Prune()
	return fields{"pending": pending, "unhealthy": deployments.WhyUnhealthy(cx, "first")}
}

func generate(cx *windlass.Context) error {
	password, err := secrets.GenerateOnce(cx, "generated", "password", func() string {
		return hex.EncodeToString(cx.RandomBytes(16))
	})
	if err != nil {
		return err
	}
	secrets.Apply(cx, &object{Metadata: cx.Child("generated"), StringData: fields{"password": password}})
	cx.SetStatus(fields{"length": len(password)})
	return nil
}

func subresources(cx *windlass.Context) fields {
	if scaled := must(deployments.Get(cx, "scaled")); scaled != nil {
		cx.Scale(deployments.RefTo(scaled), 3)
	}
	if evicted := must(pods.Get(cx, "evicted")); evicted != nil {
		cx.Evict(pods.RefTo(evicted))
	}
	if marked := must(pods.Get(cx, "marked")); marked != nil {
		status := fields{}
		maps.Copy(status, marked.Status)
		status["message"] = "marked"
		cx.SetStatusOf(pods.RefTo(marked), status)
	}
	if asked := must(requests.Get(cx, "asked")); asked != nil {
		cx.SetApproval(requests.RefTo(asked), true, "Conformance", "approved by the probe")
	}
	return fields{"done": true}
}
