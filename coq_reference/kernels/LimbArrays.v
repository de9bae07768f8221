(** * Arrays of limbs, and the loops over them *)

From KNN.kernels Require Export Limbs.

(** Decide each comparison of integers in the goal. *)
Ltac compare_all :=
  repeat match goal with
  | |- context [?a =? ?b] => destruct (Z.eqb_spec a b); try lia
  | |- context [?a <=? ?b] => destruct (Z.leb_spec a b); try lia
  | |- context [?a <? ?b] => destruct (Z.ltb_spec a b); try lia
  end; cbn [andb orb].

Ltac divide := unfold BASE in *; Z.div_mod_to_equations; lia.

Definition Digit (x : Z) : Prop := 0 <= x < BASE.

Lemma fits_true x : - 2 ^ 63 <= x < 2 ^ 63 -> fits x = true.
Proof. intros. unfold fits. now compare_all. Qed.

Lemma len_nonneg l : 0 <= len l.
Proof. unfold len. lia. Qed.

Lemma len_cons x l : len (x :: l) = len l + 1.
Proof. unfold len. cbn [length]. lia. Qed.

Lemma len_map f l : len (map f l) = len l.
Proof. unfold len. now rewrite map_length. Qed.

Lemma power_positive i : 0 <= i -> 0 < BASE ^ i.
Proof. now apply Z.pow_pos_nonneg. Qed.

Lemma power_next i : 0 <= i -> BASE ^ (i + 1) = BASE * BASE ^ i.
Proof. apply Z.pow_succ_r. Qed.

(** ** Reading and writing *)

Lemma item_outside l : forall i, i < 0 \/ len l <= i -> item l i = 0.
Proof.
  induction l as [| x l IH]; intros i H; [easy |]. rewrite len_cons in H.
  pose proof (len_nonneg l). cbn [item]. compare_all. apply IH. lia.
Qed.

Lemma item_all (P : Z -> Prop) l : P 0 -> Forall P l -> forall i, P (item l i).
Proof. induction 2; intros i; cbn [item]; [| destruct (i =? 0)]; auto. Qed.

Lemma len_store l : forall i v, len (store l i v) = len l.
Proof.
  induction l as [| x l IH]; intros; [easy |]. cbn [store].
  destruct (i =? 0); now rewrite !len_cons, ?IH.
Qed.

Lemma item_store l : forall i v j, 0 <= i < len l ->
  item (store l i v) j = if j =? i then v else item l j.
Proof.
  induction l as [| x l IH]; intros i v j H; [cbn in H; lia |]. rewrite len_cons in H.
  cbn [store]. destruct (Z.eqb_spec i 0); cbn [item]; rewrite ?IH by lia; now compare_all.
Qed.

Lemma number_store l : forall i v, 0 <= i < len l ->
  number (store l i v) = number l + (v - item l i) * BASE ^ i.
Proof.
  induction l as [| x l IH]; intros i v H; [cbn in H; lia |]. rewrite len_cons in H.
  cbn [store item]. destruct (Z.eqb_spec i 0) as [-> |]; cbn [number]; [ring |].
  replace (BASE ^ i) with (BASE ^ (i - 1 + 1)) by (f_equal; lia).
  rewrite IH, power_next by lia. ring.
Qed.

Lemma len_items l n : forall i, len (items_from l i n) = Z.of_nat n.
Proof. induction n; intros; [easy |]. cbn [items_from]. rewrite len_cons, IHn. lia. Qed.

Lemma items_all (P : Z -> Prop) l n : (forall j, P (item l j)) ->
  forall i, Forall P (items_from l i n).
Proof. induction n; constructor; auto. Qed.

Lemma items_same l l' n : forall i k, (forall j, 0 <= j -> item l (i + j) = item l' (k + j)) ->
  items_from l i n = items_from l' k n.
Proof.
  induction n; intros i k H; [easy |]. cbn [items_from]. f_equal.
  - specialize (H 0). now rewrite !Z.add_0_r in H; apply H.
  - apply IHn. intros. rewrite <- !Z.add_assoc. apply H. lia.
Qed.

Lemma number_zero l : (forall j, 0 <= j -> item l j = 0) -> number l = 0.
Proof.
  induction l as [| x l IH]; intros H; [easy |]. cbn [number]. rewrite IH.
  - specialize (H 0). cbn in H. lia.
  - intros j ?. rewrite <- (H (j + 1)) by lia. cbn [item]. compare_all. f_equal. lia.
Qed.

(** If all other limbs are 0, the [n] limbs from [i] hold the whole number. *)
Lemma number_items n : forall l i, 0 <= i ->
  (forall j, j < i \/ i + Z.of_nat n <= j -> item l j = 0) ->
  number l = number (items_from l i n) * BASE ^ i.
Proof.
  induction n; intros l i Hi H; [apply number_zero; intros; apply H; lia |].
  destruct (Z.lt_ge_cases i (len l)); cbn [items_from number].
  - pose proof (number_store l i 0) as E. rewrite (IHn (store l i 0) (i + 1)) in E.
    + rewrite (items_same _ l _ _ (i + 1)), power_next in E; [lia | lia |].
      intros. rewrite item_store by lia. now compare_all.
    + lia.
    + intros. rewrite item_store by lia. compare_all. apply H. lia.
  - rewrite (IHn l (i + 1)), power_next, item_outside; try lia.
    intros. destruct (Z.eq_dec j i); [apply item_outside | apply H]; lia.
Qed.

Lemma store_from_spec vs : forall l i, len vs = 0 \/ 0 <= i /\ i + len vs <= len l ->
  len (store_from l i vs) = len l /\
  forall j, item (store_from l i vs) j =
    if (i <=? j) && (j <? i + len vs) then item vs (j - i) else item l j.
Proof.
  induction vs as [| v vs IH]; intros l i H; cbn [store_from].
  - split; [easy |]. intros. change (len []) with 0. now compare_all.
  - rewrite len_cons in *. pose proof (len_nonneg vs).
    destruct (IH (store l i v) (i + 1)) as [E G]; rewrite len_store in *; [lia |].
    split; [easy |]. intros. rewrite G, item_store by lia. cbn [item].
    compare_all; try easy. f_equal. lia.
Qed.

(** Storing over all the limbs that are not 0 leaves only what is stored. *)
Lemma store_over l i vs : 0 <= i -> len vs = 0 \/ i + len vs <= len l ->
  (forall j, j < i \/ i + len vs <= j -> item l j = 0) ->
  let l' := store_from l i vs in
  len l' = len l /\ (forall j, item l' j = item vs (j - i)) /\ number l' = number vs * BASE ^ i.
Proof.
  intros Hi Hroom Hzero l'. destruct (store_from_spec vs l i) as [E G]; [lia |].
  assert (Hitem : forall j, item l' j = item vs (j - i)).
  { intros. unfold l'. rewrite G. compare_all; try easy; now rewrite Hzero, item_outside by lia. }
  repeat split; [easy | easy |].
  rewrite (number_items (length vs) l' i), (number_items (length vs) vs 0); try easy.
  - rewrite (items_same l' vs _ i 0); [ring |]. intros. rewrite Hitem. f_equal. lia.
  - apply item_outside.
  - intros. rewrite Hitem. apply item_outside. unfold len. lia.
Qed.

Lemma number_scaled s l : number (map (Z.mul s) l) = s * number l.
Proof. induction l as [| x l IH]; cbn [map number]; rewrite ?IH; ring. Qed.

(** ** Adding a row *)

Lemma add_to_limb_some l i d : 2 <= i < len l -> Z.abs d <= 2 ^ 34 -> Z.abs (item l i) <= 2 ^ 62 ->
  add_to_limb l i d = Some (store l i (item l i + d)).
Proof. intros. unfold add_to_limb. rewrite !fits_true by lia. now compare_all. Qed.

Lemma add_row_loop_spec times factor digits : Z.abs times <= 2 -> Digit factor ->
  Forall Digit digits -> forall l i spilled, Digit spilled -> 2 <= i -> i + len digits < len l ->
  (forall j, i <= j -> Z.abs (item l j) <= 2 ^ 62) ->
  exists l', add_row_loop l i times factor digits spilled = Some l' /\ len l' = len l /\
    number l' = number l + times * (factor * number digits + spilled) * BASE ^ i /\
    (forall j, j < i \/ i + len digits < j -> item l' j = item l j) /\
    (forall j, Z.abs (item l' j - item l j) <= 2 ^ 34).
Proof.
  intros Ht Hf. assert (Hsmall : forall x, 0 <= x <= 2 * BASE -> Z.abs (times * x) <= 2 ^ 34).
  { intros. rewrite Z.abs_mul. unfold BASE in *. nia. }
  induction 1 as [| d digits Hd _ IH]; intros l i spilled Hs Hi Hroom Hl; cbn [add_row_loop number].
  - change (len []) with 0 in *. specialize (Hsmall spilled). unfold Digit in Hs.
    rewrite add_to_limb_some by (try apply Hl; lia). eexists. split; [easy |].
    rewrite len_store, number_store by lia.
    repeat split; [ring | |]; intros; rewrite item_store by lia; compare_all. subst. lia.
  - rewrite len_cons in *. pose proof (len_nonneg digits). set (p := factor * d).
    assert (Hp : 0 <= p < 2 ^ 64) by (unfold p, Digit, BASE in *; nia).
    replace (fits_unsigned p) with true by (unfold fits_unsigned; now compare_all).
    specialize (Hsmall (p mod BASE + spilled) ltac:(unfold Digit in Hs; divide)).
    rewrite add_to_limb_some by (try apply Hl; lia).
    edestruct (IH (store l i (item l i + times * (p mod BASE + spilled))) (i + 1) (p / BASE))
      as (l' & -> & Hlen & Hnumber & Hsame & Hnear); rewrite ?len_store in *; try lia.
    { unfold Digit. divide. }
    { intros. rewrite item_store by lia. compare_all. apply Hl. lia. }
    exists l'. repeat split; [easy | | |].
    + rewrite Hnumber, number_store, power_next, Z.mod_eq by (easy || lia). unfold p. ring.
    + intros. rewrite Hsame, item_store by lia. compare_all.
    + intros. destruct (Z.eq_dec j i) as [-> |].
      * rewrite Hsame, item_store by lia. compare_all.
      * specialize (Hnear j). rewrite item_store in Hnear by lia. revert Hnear. compare_all.
Qed.

(** ** Carrying *)

Definition Roomy (x : Z) : Prop := Z.abs x <= 2 ^ 62.

Lemma carry_through_spec l : Forall Roomy l -> forall carry, Z.abs carry <= 2 ^ 31 ->
  exists digits out, carry_through carry l = Some (digits, out) /\ len digits = len l /\
    Forall Digit digits /\ number digits + out * BASE ^ len l = number l + carry.
Proof.
  induction 1 as [| x l Hx _ IH]; intros carry Hc; cbn [carry_through].
  - exists [], carry. repeat split; [easy | cbn; ring].
  - unfold Roomy in Hx. rewrite !fits_true by lia.
    destruct (IH ((carry + x) / BASE)) as (digits & out & -> & Hlen & Hd & E); [divide |].
    do 2 eexists. split; [easy |]. rewrite !len_cons, power_next by apply len_nonneg.
    repeat split; [lia | constructor; [now apply Z.mod_pos_bound | easy] |].
    cbn [number]. divide.
Qed.

Lemma number_of_digits l : Forall Digit l ->
  0 <= number l < BASE ^ len l /\ forallb (Z.eqb 0) l = (number l =? 0).
Proof.
  induction 1 as [| x l Hx _ [IH E]]; [easy |]. cbn [number forallb].
  rewrite E, len_cons, power_next by apply len_nonneg. revert IH. generalize (BASE ^ len l).
  unfold Digit, BASE in *. split; [lia | now compare_all].
Qed.

Lemma number_of_roomy l : Forall Roomy l -> Z.abs (number l) <= 2 ^ 31 * (BASE ^ len l - 1).
Proof.
  induction 1 as [| x l Hx _ IH]; [easy |]. cbn [number].
  rewrite len_cons, power_next by apply len_nonneg. revert IH. generalize (BASE ^ len l).
  unfold Roomy, BASE in *. lia.
Qed.

Lemma widen_spec digits : forall first stop i, stop <= i ->
  let (f, s) := widen first stop i digits in
  Z.min first i <= f <= first /\ (forall j, item digits (j - i) <> 0 -> f <= j < s) /\
  (s = stop \/ i < s <= i + len digits /\ f < s).
Proof.
  induction digits as [| d digits IH]; intros first stop i H;
    cbn [widen item]; [repeat split; lia |].
  rewrite len_cons. pose proof (len_nonneg digits). destruct (Z.eqb_spec d 0).
  1: specialize (IH first stop (i + 1)). 2: specialize (IH (Z.min first i) (i + 1) (i + 1)).
  all: destruct widen as [f s], IH as (? & Hin & ?); [lia |]; split; [lia |]; split; [| lia].
  all: intros j; specialize (Hin j); rewrite Z.sub_add_distr in Hin; compare_all.
Qed.
