package main

// The greeting `members`: a copy in each member cluster. See ../README.md.

import "windlass.dev/windlass"

func membersManifest() windlass.Manifest {
	return windlass.Manifest{
		Name:       "conformance",
		Version:    "1.0.0",
		Primary:    probes.Use(windlass.Status),
		MemberUses: []windlass.Use{configMaps.Use(windlass.Read, windlass.Own)},
	}
}

func reconcileMembers(cx *windlass.Context) {
	notes := []fields{}
	for _, member := range cx.Members() {
		note := fields{"name": member.Name, "state": member.State, "zone": member.Labels["zone"], "owned": 0}
		if there, err := cx.Member(member.Name); err == nil {
			data := map[string]string{"member": member.Name, "text": ""}
			if source := must(configMaps.Get(there, "source")); source != nil {
				data["text"] = source.Data["text"]
			}
			configMaps.Apply(there, &configMap{there.Child("copy"), data})
			note["owned"] = len(must(configMaps.Owned(there)))
		}
		notes = append(notes, note)
	}
	cx.Prune()
	cx.SetStatus(fields{"members": notes})
}
