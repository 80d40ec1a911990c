//! The machine's devices, by the card that each one reaches.

use crate::backend::{DeviceInfo, DeviceKind};
use crate::error::{Error, Result};

/// What [`Device::list`](crate::Device::list) finds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Inventory {
    /// The cards, in the order of preference. The processor is the last.
    pub cards: Vec<Card>,
    /// Why each driver or device that is not listed cannot be used.
    pub unavailable: Vec<Error>,
}

/// One piece of hardware. A driver that runs in software counts as one too.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Card {
    /// The card through each driver that reaches it, best first. There is at least one.
    pub devices: Vec<DeviceInfo>,
}

impl Inventory {
    pub(crate) fn of(found: impl Iterator<Item = Result<DeviceInfo>>) -> Self {
        let (mut devices, mut unavailable) = (Vec::new(), Vec::new());
        found.for_each(|entry| {
            entry.map_or_else(|reason| unavailable.push(reason), |device| devices.push(device))
        });
        let mut cards: Vec<Card> = Vec::new();
        for device in &devices {
            let is_it = |card: &&mut Card| {
                card.devices.iter().any(|known| are_one(known, device, &devices))
                    && !card.devices.iter().any(|known| are_partitions(known, device))
            };
            match cards.iter_mut().find(is_it) {
                Some(card) => card.devices.push(device.clone()),
                None => cards.push(Card { devices: vec![device.clone()] }),
            }
        }
        Self { cards, unavailable }
    }
}

/// Whether two of `all` are the same hardware.
fn are_one(a: &DeviceInfo, b: &DeviceInfo, all: &[DeviceInfo]) -> bool {
    let is_real =
        |device: &DeviceInfo| matches!(device.kind, DeviceKind::Discrete | DeviceKind::Integrated);
    let has_no_twin = |device: &DeviceInfo| {
        all.iter().filter(|it| (it.driver, &it.name) == (device.driver, &device.name)).count() == 1
    };
    let [by_uuid, by_address] = [
        a.uuid.zip(b.uuid).map(|(a, b)| a == b),
        a.pci_address.as_ref().zip(b.pci_address.as_ref()).map(|(a, b)| a == b),
    ];
    // Two drivers for one card need not agree on its UUID. Apple's give neither that nor an address.
    let by_name = || by_uuid.is_none() && a.name == b.name && has_no_twin(a) && has_no_twin(b);
    is_real(a) && is_real(b) && (by_uuid == Some(true) || by_address.unwrap_or_else(by_name))
}

/// Whether one driver shows both, as it does the parts of a divided card, which share an address.
fn are_partitions(a: &DeviceInfo, b: &DeviceInfo) -> bool {
    (a.driver, &a.driver_version) == (b.driver, &b.driver_version)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Driver::{self, *};

    fn device(
        driver: Driver,
        index: usize,
        name: &str,
        bus: Option<u8>,
        uuid: Option<u8>,
    ) -> DeviceInfo {
        DeviceInfo {
            pci_address: bus.map(|bus| format!("0000:{bus:02x}:00.0")),
            uuid: uuid.map(|byte| [byte; 16]),
            ..DeviceInfo::new(driver, index, name.into(), DeviceKind::Discrete)
        }
    }

    fn cards(devices: impl IntoIterator<Item = DeviceInfo>) -> Vec<String> {
        let ids =
            |card: Card| card.devices.iter().map(DeviceInfo::id).collect::<Vec<_>>().join(" ");
        Inventory::of(devices.into_iter().map(Ok)).cards.into_iter().map(ids).collect()
    }

    #[test]
    fn twins_are_told_apart_in_whatever_order_drivers_number_them() {
        let found = [
            device(Cuda, 0, "X", Some(1), Some(1)),
            device(Cuda, 1, "X", Some(2), Some(2)),
            device(Vulkan, 0, "X", None, Some(2)),
            device(Vulkan, 1, "X", None, Some(1)),
            device(OpenCl, 0, "X", Some(2), None),
            device(OpenCl, 1, "X", Some(1), None),
        ];
        assert_eq!(cards(found), ["cuda:0 vulkan:1 opencl:1", "cuda:1 vulkan:0 opencl:0"]);
    }

    #[test]
    fn an_address_joins_drivers_that_disagree_on_the_rest() {
        let found = [
            device(Hip, 0, "X", Some(3), Some(1)),
            device(Vulkan, 0, "X (RADV)", Some(3), Some(2)),
        ];
        assert_eq!(cards(found), ["hip:0 vulkan:0"]);
    }

    #[test]
    fn a_name_alone_joins_only_what_has_no_twin() {
        let nameless = |driver, index| device(driver, index, "X", None, None);
        assert_eq!(cards([nameless(Metal, 0), nameless(OpenCl, 0)]), ["metal:0 opencl:0"]);
        assert_eq!(cards([nameless(Metal, 0), nameless(Metal, 1), nameless(OpenCl, 0)]).len(), 3);
    }

    #[test]
    fn partitions_and_software_stay_apart() {
        assert_eq!(
            cards([0, 1].map(|part| device(Hip, part, "X", Some(1), Some(part as u8)))).len(),
            2
        );
        let soft = |driver| DeviceInfo {
            kind: DeviceKind::Software,
            ..device(driver, 0, "X", None, None)
        };
        assert_eq!(cards([soft(Vulkan), soft(OpenCl)]).len(), 2);
    }
}
